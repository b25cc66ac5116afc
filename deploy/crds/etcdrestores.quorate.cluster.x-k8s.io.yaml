# Generated from lib/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdrestores.quorate.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: quorate.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: EtcdRestore
    listKind: EtcdRestoreList
    plural: etcdrestores
    singular: etcdrestore
    categories:
      - cluster-api
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .spec.clusterName
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
      selectableFields:
        - jsonPath: .spec.clusterName
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                clusterName:
                  type: string
                  minLength: 1
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  description: The Cluster whose etcd is replaced.
                replacesClusterID:
                  type: string
                  minLength: 1
                  maxLength: 16
                  pattern: ^[0-9a-f]+$
                  description: The present `status.clusterID` of the EtcdCluster, or of the ControlPlane with stacked etcd. A restore gives etcd a new ID, so this object can never run twice.
                from:
                  type: object
                  properties:
                    backup:
                      description: An EtcdBackup in this namespace.
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    member:
                      description: The ID of a member that still answers. Its data goes through the cluster's backup storage.
                      type: string
                      minLength: 1
                      maxLength: 16
                      pattern: ^[0-9a-f]+$
                    time:
                      description: An RFC 3339 time within the cluster's `status.restorable`, or `Latest`. The restored data has no write that was made after it.
                      type: string
                      minLength: 1
                      maxLength: 40
                      pattern: ^(Latest|\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))$
                  description: Where the data comes from. Set exactly one of `backup`, `member` and `time`.
                  x-kubernetes-validations:
                    - rule: "[has(self.backup), has(self.member), has(self.time)].exists_one(isSet, isSet)"
                      messageExpression: '"must name exactly one of a backup, a member and a time."'
                versions:
                  description: With `Backup`, Kubernetes and etcd go back to the versions that wrote the data, which undoes an upgrade. That is the default for a backup that Quorate took before an upgrade, and `Current` is for any other.
                  type: string
                  enum:
                    - Backup
                    - Current
                templates:
                  description: The names of the machine templates to use for versions that go back. The default is those that last ran these versions.
                  type: object
                  properties:
                    controlPlane:
                      description: For the control-plane machines.
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    etcd:
                      description: For the EtcdCluster's machines.
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                destroyFirst:
                  description: For stacked etcd, where there is no room for one more machine. The old machines are destroyed before a new one has shown that it can restore the backup, even if they still serve.
                  type: boolean
              required:
                - clusterName
                - replacesClusterID
                - from
              description: The desired state.
              x-kubernetes-validations:
                - rule: self == oldSelf
                  messageExpression: "\"can't change. Delete this EtcdRestore, and create another.\""
            status:
              description: The state that Quorate last observed.
              type: object
              properties:
                phase:
                  description: "`Preparing` verifies the data, `Building` creates the new etcd, and `Switching` replaces the API servers. Stacked etcd has no `Building`: its first new machine restores the data in `Preparing`, and waits. Deleting this object before `Switching` cancels the restore."
                  type: string
                  enum:
                    - Preparing
                    - Building
                    - Switching
                    - Completed
                    - Refused
                message:
                  description: What the restore is waiting for, or why it was refused.
                  type: string
                  minLength: 1
                  maxLength: 32768
                point:
                  description: What `spec.from.time` stands for, once that has been found in the log of changes.
                  type: object
                  properties:
                    time:
                      type: string
                      format: date-time
                      description: When etcd had this revision. It is usually within a second before `spec.from.time`.
                    revision:
                      type: integer
                      minimum: 0
                      description: The last revision that is restored.
                      format: int64
                    backup:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The EtcdBackup that Quorate has created for it.
                  required:
                    - time
                    - revision
                    - backup
                conditions:
                  description: "`Completed` is true when the restore is done. `RevisionBumped` is true if the new etcd began at a higher revision than the old one had reached. `UndoesUpgrade` says which versions go back, and names any worker nodes that are newer."
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        minLength: 1
                        maxLength: 316
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        description: The reason for the status, in CamelCase.
                      message:
                        type: string
                        maxLength: 32768
                        description: The reason for the status, in sentences.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed. For `Settled`, a change of `reason` counts too.
                      observedGeneration:
                        description: The generation of the spec that this condition describes.
                        type: integer
                        minimum: 0
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
          required:
            - spec
          description: A request to replace a cluster's external etcd with a new one, restored from a backup or a surviving member.
