# Generated from lib/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdbackups.quorate.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  group: quorate.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: EtcdBackup
    listKind: EtcdBackupList
    plural: etcdbackups
    singular: etcdbackup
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
        - name: Revision
          type: integer
          jsonPath: .status.revision
        - name: Bytes
          type: integer
          jsonPath: .status.sizeBytes
        - name: Taken
          type: date
          jsonPath: .status.takenAt
        - name: Path
          type: string
          jsonPath: .spec.stored.path
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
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
                  description: The Cluster whose etcd this is a backup of. It can't be changed.
                member:
                  description: The ID of the member to read, even if it has no quorum. The default is a healthy voter that is part of a quorum.
                  type: string
                  minLength: 1
                  maxLength: 16
                  pattern: ^[0-9a-f]+$
                stored:
                  description: Where it is. Quorate fills this in once the backup is verified. Set it yourself to bring in a backup that is in storage already. Once set, its path can't be changed.
                  type: object
                  properties:
                    storage:
                      type: object
                      properties:
                        s3:
                          type: object
                          properties:
                            endpoint:
                              description: URL of the server, which is asked with the bucket in the path. The default is Amazon S3.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^https?:\/\/[^\s/?#@]+\/?$
                            region:
                              description: The default is `us-east-1`.
                              type: string
                              minLength: 1
                              maxLength: 63
                            bucket:
                              type: string
                              minLength: 1
                              maxLength: 63
                              pattern: ^[a-z0-9][-a-z0-9.]*[a-z0-9]$
                              description: A bucket that exists.
                            prefix:
                              description: The folder in the bucket. Backups go below `<prefix>/<namespace>/<cluster>/`.
                              type: string
                              minLength: 1
                              maxLength: 512
                              pattern: ^[\w.-]+(\/[\w.-]+)*\/?$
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
                          required:
                            - bucket
                            - credentialsSecretRef
                          description: S3-compatible storage.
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
                      required:
                        - s3
                      description: The storage that holds it.
                    path:
                      type: string
                      minLength: 1
                      maxLength: 1000
                      description: The folder in the bucket that holds its `manifest.json` and its snapshot, prefix included.
                  required:
                    - storage
                    - path
              required:
                - clusterName
              description: What is wanted.
              x-kubernetes-validations:
                - rule: self.clusterName == oldSelf.clusterName
                  fieldPath: .clusterName
                  messageExpression: "\"can't change from '%s' to '%s'. Undo the change, and create another EtcdBackup.\".format([oldSelf.clusterName, self.clusterName])"
                - rule: "!has(oldSelf.stored) || (has(self.stored) && self.stored.path == oldSelf.stored.path)"
                  fieldPath: .stored
                  messageExpression: "\"says where the backup is, so its path can't change. Create another EtcdBackup.\""
            status:
              description: What Quorate last saw.
              type: object
              properties:
                phase:
                  description: Only a backup that is `Verified` counts. `Expired` is being removed by retention.
                  type: string
                  enum:
                    - Running
                    - Verified
                    - Failed
                    - Expired
                message:
                  description: Why it failed, or why it could not be read back the last time.
                  type: string
                  minLength: 1
                  maxLength: 1024
                attempts:
                  description: How often work on it has been started.
                  type: integer
                  minimum: 0
                  format: int32
                updatedAt:
                  description: When it ended, or when its worker last showed that it is alive.
                  type: string
                  format: date-time
                takenAt:
                  description: When its snapshot began.
                  type: string
                  format: date-time
                verifiedAt:
                  description: When it was last read back from storage, and found whole.
                  type: string
                  format: date-time
                clusterID:
                  description: The ID of the etcd cluster that it was taken from.
                  type: string
                  minLength: 1
                  maxLength: 16
                  pattern: ^[0-9a-f]+$
                etcdVersion:
                  description: The version of the member that it was taken from.
                  type: string
                  minLength: 1
                  maxLength: 256
                revision:
                  description: It holds every write up to this revision.
                  type: integer
                  minimum: 0
                  format: int64
                sizeBytes:
                  description: The size of its snapshot.
                  type: integer
                  minimum: 0
                  format: int64
                sha256:
                  description: SHA-256 of its snapshot, unencrypted.
                  type: string
                  minLength: 1
                  maxLength: 64
                checkedFor:
                  description: The UID of the EtcdRestore or the new EtcdCluster for which it was last read back.
                  type: string
                  minLength: 1
                  maxLength: 64
          required:
            - spec
          description: One snapshot of a cluster's etcd. Deleting this object leaves the snapshot in storage.
