# Generated from lib/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdmaintenances.quorate.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  group: quorate.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: EtcdMaintenance
    listKind: EtcdMaintenanceList
    plural: etcdmaintenances
    singular: etcdmaintenance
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
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Last backup
          type: date
          jsonPath: .status.lastBackup.takenAt
        - name: State
          type: string
          jsonPath: .status.conditions[?(@.type=="Settled")].reason
        - name: Stale
          type: date
          jsonPath: .status.conditions[?(@.type=="Stale")].lastTransitionTime
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Settled")].message
          priority: 1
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
                  description: The Cluster, in this namespace, whose KubeadmControlPlane runs stacked etcd.
                access:
                  description: How Quorate reaches the members. `PortForward`, the default, goes through the workload cluster's API server. `Direct` connects to port 2379 of each machine.
                  type: string
                  enum:
                    - PortForward
                    - Direct
                backup:
                  description: Backups of etcd's data.
                  type: object
                  properties:
                    storage:
                      type: object
                      properties:
                        s3:
                          type: object
                          properties:
                            endpoint:
                              description: URL of the server, which gets path-style requests. The default is Amazon S3.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^https?:\/\/[^\s/?#@]+\/?$
                            region:
                              description: The bucket's region. The default is `us-east-1`.
                              type: string
                              minLength: 1
                              maxLength: 63
                            bucket:
                              type: string
                              minLength: 1
                              maxLength: 63
                              pattern: ^[a-z0-9][-a-z0-9.]*[a-z0-9]$
                              description: The name of an existing bucket.
                            prefix:
                              description: A folder. Backups go below `<prefix>/<namespace>/<cluster>/`.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^[\w.-]+(\/[\w.-]+)*\/?$
                            kmsKeyID:
                              description: The ID, ARN or alias of a KMS key with which the server encrypts. The default is the bucket's setting.
                              type: string
                              minLength: 1
                              maxLength: 2048
                              pattern: ^[\w:/.-]+$
                            credentialsSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  description: Name of the Secret, in this namespace.
                              required:
                                - name
                              description: A Secret with `accessKeyID` and `secretAccessKey`, and if needed `sessionToken` and the server's `ca.crt`.
                            useCloudIdentity:
                              description: Whether to use the cloud identity of Quorate's workers in place of a Secret. Quorate's administrator has to allow this storage for this namespace.
                              type: boolean
                          required:
                            - bucket
                          x-kubernetes-validations:
                            - rule: has(self.credentialsSecretRef) != (has(self.useCloudIdentity) && self.useCloudIdentity)
                              message: "must have either credentialsSecretRef or useCloudIdentity: true."
                          description: S3-compatible storage. Set exactly one of `s3`, `azure` and `gcs`.
                        azure:
                          type: object
                          properties:
                            endpoint:
                              description: URL of the account's Blob service. The default is `https://<account>.blob.core.windows.net`.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^https?:\/\/[^\s/?#@]+(\/[a-z0-9]+)?\/?$
                            account:
                              type: string
                              minLength: 1
                              maxLength: 24
                              pattern: ^[a-z0-9]+$
                              description: The name of the storage account.
                            container:
                              type: string
                              minLength: 1
                              maxLength: 63
                              pattern: ^[a-z0-9][-a-z0-9]*[a-z0-9]$
                              description: The name of an existing container.
                            prefix:
                              description: A folder. Backups go below `<prefix>/<namespace>/<cluster>/`.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^[\w.-]+(\/[\w.-]+)*\/?$
                            encryptionScope:
                              description: The encryption scope with whose key the server encrypts. The default is the container's setting.
                              type: string
                              minLength: 1
                              maxLength: 63
                              pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                            credentialsSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  description: Name of the Secret, in this namespace.
                              required:
                                - name
                              description: A Secret with `accountKey`, and if needed the server's `ca.crt`.
                            useCloudIdentity:
                              description: Whether to use the cloud identity of Quorate's workers in place of a Secret. Quorate's administrator has to allow this storage for this namespace.
                              type: boolean
                          required:
                            - account
                            - container
                          x-kubernetes-validations:
                            - rule: has(self.credentialsSecretRef) != (has(self.useCloudIdentity) && self.useCloudIdentity)
                              message: "must have either credentialsSecretRef or useCloudIdentity: true."
                          description: Azure Blob Storage.
                        gcs:
                          type: object
                          properties:
                            endpoint:
                              description: URL of the server. The default is `https://storage.googleapis.com`.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^https?:\/\/[^\s/?#@]+\/?$
                            bucket:
                              type: string
                              minLength: 1
                              maxLength: 222
                              pattern: ^[a-z0-9][-a-z0-9_.]*[a-z0-9]$
                              description: The name of an existing bucket.
                            prefix:
                              description: A folder. Backups go below `<prefix>/<namespace>/<cluster>/`.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^[\w.-]+(\/[\w.-]+)*\/?$
                            kmsKeyName:
                              description: The Cloud KMS key with which the server encrypts, as `projects/…/locations/…/keyRings/…/cryptoKeys/…`. The default is the bucket's setting.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+$
                            credentialsSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  description: Name of the Secret, in this namespace.
                              required:
                                - name
                              description: A Secret with a service account's key file in `serviceAccountKey`, and if needed the server's `ca.crt`.
                            useCloudIdentity:
                              description: Whether to use the cloud identity of Quorate's workers in place of a Secret. Quorate's administrator has to allow this storage for this namespace.
                              type: boolean
                          required:
                            - bucket
                          x-kubernetes-validations:
                            - rule: has(self.credentialsSecretRef) != (has(self.useCloudIdentity) && self.useCloudIdentity)
                              message: "must have either credentialsSecretRef or useCloudIdentity: true."
                          description: Google Cloud Storage.
                        encryptionSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              description: Name of the Secret, in this namespace.
                          required:
                            - name
                          description: A Secret whose `key`, of at least 32 bytes, encrypts the backups. To change the key, name another Secret and keep this one.
                        encryption:
                          description: "`None` stores backups unencrypted, with all of the cluster's Secrets readable in them. A backup policy needs either this or `encryptionSecretRef`."
                          type: string
                          enum:
                            - None
                      x-kubernetes-validations:
                        - rule: "[has(self.s3), has(self.azure), has(self.gcs)].exists_one(x, x)"
                          message: must have exactly one of s3, azure and gcs.
                      description: Where backups go.
                    schedule:
                      description: When to take a backup, as a cron expression in UTC, such as `0 */6 * * *`. It may ask for at most one a minute. By default there is no schedule.
                      type: string
                      minLength: 1
                      maxLength: 128
                    beforeUpgrade:
                      type: boolean
                      description: It can only be false, because a KubeadmControlPlane's upgrade does not wait for a backup.
                      x-kubernetes-validations:
                        - rule: "!self"
                          messageExpression: "\"can't be true, because a KubeadmControlPlane does not wait for Quorate. Run `quorate backup` before you upgrade.\""
                    continuous:
                      description: Whether etcd's changes are stored between snapshots, twice a minute, so that a restore can go back to any time. Quorate then also takes the snapshots that this needs. The default is true.
                      type: boolean
                    keep:
                      description: How many of the automatic backups to keep. The default is 14. Backups that were requested by hand are never removed.
                      type: integer
                      minimum: 1
                      format: int32
                  required:
                    - storage
                initialBackup:
                  description: "An EtcdBackup in this namespace that a new cluster starts from. Create the KubeadmControlPlane with the annotation `cluster.x-k8s.io/paused: waiting-for-etcd`, or it starts an empty etcd first. It has no effect on a cluster that has started."
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                defragmentation:
                  type: object
                  properties:
                    enabled:
                      description: Whether Quorate defragments members, and recovers from NOSPACE. The default is true.
                      type: boolean
                    minFreePercent:
                      description: The share of a database that must be free. The default is 50.
                      type: integer
                      minimum: 1
                      maximum: 99
                      format: int32
                    minFreeMiB:
                      description: How much of a database must be free. The default is 100.
                      type: integer
                      minimum: 1
                      format: int32
                  description: Automatic defragmentation. A member is defragmented when its free space reaches both thresholds.
                maintenanceWindow:
                  description: When members may be defragmented, unless etcd is out of space. The KubeadmControlPlane's rollouts don't wait for it.
                  type: object
                  properties:
                    days:
                      description: The days on which it opens. The default is every day.
                      minItems: 1
                      maxItems: 7
                      type: array
                      items:
                        type: string
                        enum:
                          - Sunday
                          - Monday
                          - Tuesday
                          - Wednesday
                          - Thursday
                          - Friday
                          - Saturday
                    start:
                      type: string
                      minLength: 1
                      maxLength: 5
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      description: The time of day at which it opens, such as `"22:30"`.
                    durationMinutes:
                      type: integer
                      minimum: 1
                      maximum: 10080
                      format: int32
                      description: How long it stays open, up to a week. It may last past midnight.
                    timeZone:
                      description: An IANA time zone, such as `Europe/Berlin`. The default is `UTC`.
                      type: string
                      minLength: 1
                      maxLength: 64
                  required:
                    - start
                    - durationMinutes
              required:
                - clusterName
              description: The desired state.
              x-kubernetes-validations:
                - rule: self.clusterName == oldSelf.clusterName
                  fieldPath: .clusterName
                  messageExpression: "\"can't change from '%s' to '%s'. Undo the change, and create another EtcdMaintenance.\".format([oldSelf.clusterName, self.clusterName])"
            status:
              description: The state that Quorate last observed.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  minimum: 0
                  format: int64
                replicas:
                  description: The number of machines that exist.
                  type: integer
                  minimum: 0
                  format: int32
                upToDateReplicas:
                  description: The number of machines that match the control plane.
                  type: integer
                  minimum: 0
                  format: int32
                conditions:
                  description: "`Available` is true while etcd has a quorum. `Settled` is true when every member is healthy and nothing is due; otherwise its reason says what Quorate is waiting for."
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
                clusterID:
                  description: etcd's cluster ID, in hexadecimal.
                  type: string
                  minLength: 1
                  maxLength: 16
                members:
                  description: etcd's own member list.
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 16
                        description: Member ID, in hexadecimal as etcdctl prints it.
                      machine:
                        description: The member's Machine, if it has one.
                        type: string
                        minLength: 1
                        maxLength: 253
                      endpoint:
                        type: string
                        minLength: 1
                        maxLength: 512
                        description: The member's client URL.
                      role:
                        type: string
                        enum:
                          - Leader
                          - Follower
                          - Learner
                        description: The member's role in Raft. Leaders and followers vote, and learners don't.
                      healthy:
                        type: boolean
                        description: A voting member is healthy if it answers a linearizable read. A learner is healthy if it answers at all.
                      unknown:
                        description: Quorate can't reach the member, and has no evidence that it is down.
                        type: boolean
                      retiring:
                        description: The member is being replaced or removed.
                        type: boolean
                      version:
                        description: The etcd version that the member reports.
                        type: string
                        minLength: 1
                        maxLength: 256
                      failureDomain:
                        description: The failure domain of the member's Machine.
                        type: string
                        minLength: 1
                        maxLength: 256
                      lag:
                        description: The number of committed entries that the member has not applied yet. Small changes are not reported.
                        type: integer
                        minimum: 0
                        format: int64
                      sizeBytes:
                        description: The size of the member's database. Small changes are not reported.
                        type: integer
                        minimum: 0
                        format: int64
                    required:
                      - id
                      - endpoint
                      - role
                      - healthy
                access:
                  description: "How Quorate reaches the members: at their own addresses, or through the cluster's API."
                  type: string
                  enum:
                    - Direct
                    - PortForward
                unacknowledgedMachines:
                  description: With stable endpoints, the control-plane Machines that have not confirmed the present endpoints.
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                restorable:
                  description: The times that `spec.from.time` of an EtcdRestore can name. The newest range is last.
                  type: array
                  items:
                    type: object
                    properties:
                      from:
                        type: string
                        format: date-time
                        description: The first time that can be restored.
                      until:
                        description: The last time that can be restored. It is absent while the log is less than a minute behind etcd.
                        type: string
                        format: date-time
                      endedBecause:
                        description: Why there is a gap after this range.
                        type: string
                        minLength: 1
                        maxLength: 1024
                    required:
                      - from
                lastBackup:
                  description: The newest verified backup.
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The name of the EtcdBackup.
                    takenAt:
                      type: string
                      format: date-time
                      description: When the snapshot began.
                  required:
                    - name
                    - takenAt
                quotaBytes:
                  description: The size of a member's database at which etcd stops taking writes.
                  type: integer
                  minimum: 0
                  format: int64
                recovery:
                  description: The options for a restore. Present once etcd has been without a quorum for longer than `remediation.unhealthyAfterSeconds`.
                  type: object
                  properties:
                    since:
                      type: string
                      format: date-time
                      description: When the quorum was lost.
                    choices:
                      description: What an EtcdRestore could start from, best first.
                      type: array
                      items:
                        type: object
                        properties:
                          member:
                            description: The ID of a surviving member, for `spec.from.member` of an EtcdRestore.
                            type: string
                            minLength: 1
                            maxLength: 16
                          backup:
                            description: An EtcdBackup, for `spec.from.backup` of an EtcdRestore.
                            type: string
                            minLength: 1
                            maxLength: 253
                          time:
                            description: The end of the log of changes, for `spec.from.time` of an EtcdRestore.
                            type: string
                            format: date-time
                          revision:
                            type: integer
                            minimum: 0
                            description: The etcd revision that this choice holds.
                            format: int64
                          loses:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: What this choice would lose.
                        required:
                          - revision
                          - loses
                  required:
                    - since
          required:
            - spec
          description: Backups, defragmentation and monitoring for the stacked etcd of a KubeadmControlPlane. It changes no machine.
