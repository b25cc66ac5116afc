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
        - name: Kubernetes
          type: string
          jsonPath: .status.kubernetesVersion
        - name: Keys
          type: boolean
          jsonPath: .status.hasKeys
        - name: Taken
          type: date
          jsonPath: .status.takenAt
        - name: Stored
          type: integer
          jsonPath: .status.storedBytes
          priority: 1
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
                  description: The ID of the member to take the snapshot from, even if etcd has no quorum. The default is a healthy voting member that is part of a quorum.
                  type: string
                  minLength: 1
                  maxLength: 16
                  pattern: ^[0-9a-f]+$
                stored:
                  description: Where the backup is stored. Quorate fills this in once the backup is verified. Set it yourself to import a backup that is already in storage. Once set, its path can't be changed.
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
                      description: The storage that holds the backup.
                    path:
                      type: string
                      minLength: 1
                      maxLength: 1000
                      description: The folder in the bucket, including the prefix, that holds the backup's `manifest.json` and snapshot.
                  required:
                    - storage
                    - path
                replayTo:
                  description: "An RFC 3339 time, or `Latest`. Quorate takes no snapshot, and this backup is etcd's data as it was then: a snapshot with the changes that followed it. The snapshot is the one in `stored`, or else the cluster's last one before that time. It can't be changed."
                  type: string
                  minLength: 1
                  maxLength: 40
                  pattern: ^(Latest|\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))$
              required:
                - clusterName
              description: The desired state.
              x-kubernetes-validations:
                - rule: self.clusterName == oldSelf.clusterName
                  fieldPath: .clusterName
                  messageExpression: "\"can't change from '%s' to '%s'. Undo the change, and create another EtcdBackup.\".format([oldSelf.clusterName, self.clusterName])"
                - rule: "!has(oldSelf.stored) || (has(self.stored) && self.stored.path == oldSelf.stored.path)"
                  fieldPath: .stored
                  messageExpression: "\"says where the backup is, so its path can't change. Create another EtcdBackup.\""
                - rule: "has(oldSelf.replayTo) ? has(self.replayTo) && self.replayTo == oldSelf.replayTo : !has(self.replayTo)"
                  fieldPath: .replayTo
                  messageExpression: "\"can't change. Create another EtcdBackup.\""
                - rule: "!has(self.replayTo) || !has(self.member)"
                  fieldPath: .member
                  messageExpression: "\"can't be set with replayTo, which takes no snapshot.\""
            status:
              description: The state that Quorate last observed.
              type: object
              properties:
                phase:
                  description: Only a `Verified` backup can be restored. An `Expired` one is being removed by retention.
                  type: string
                  enum:
                    - Running
                    - Verified
                    - Failed
                    - Expired
                message:
                  description: Why the backup failed, or why it could not be read back the last time.
                  type: string
                  minLength: 1
                  maxLength: 1024
                attempts:
                  description: How many attempts have been started.
                  type: integer
                  minimum: 0
                  format: int32
                updatedAt:
                  description: When the backup finished. While it runs, when its worker last reported that it is alive.
                  type: string
                  format: date-time
                takenAt:
                  description: When the snapshot began. With `spec.replayTo`, the time at which etcd had this data.
                  type: string
                  format: date-time
                verifiedAt:
                  description: When the backup was last read back from storage and found intact.
                  type: string
                  format: date-time
                clusterID:
                  description: The ID of the etcd cluster that the snapshot was taken from.
                  type: string
                  minLength: 1
                  maxLength: 16
                  pattern: ^[0-9a-f]+$
                etcdVersion:
                  description: The etcd version of the member that the snapshot was taken from.
                  type: string
                  minLength: 1
                  maxLength: 256
                revision:
                  description: The snapshot holds every write up to this etcd revision.
                  type: integer
                  minimum: 0
                  format: int64
                maxRevision:
                  description: The snapshot holds no write after this etcd revision.
                  type: integer
                  minimum: 0
                  format: int64
                maxTime:
                  description: The snapshot holds no write after this time.
                  type: string
                  format: date-time
                kubernetesVersion:
                  description: The newest Kubernetes version that a control-plane machine ran when the snapshot was taken.
                  type: string
                  minLength: 1
                  maxLength: 256
                sizeBytes:
                  description: The size of the snapshot.
                  type: integer
                  minimum: 0
                  format: int64
                storedBytes:
                  description: The size of the snapshot in storage, where it is compressed.
                  type: integer
                  minimum: 0
                  format: int64
                sha256:
                  description: The SHA-256 of the snapshot before compression and encryption.
                  type: string
                  minLength: 1
                  maxLength: 64
                hasKeys:
                  description: Whether the backup also holds the cluster's keys and objects. Only an encrypted backup can.
                  type: boolean
                keys:
                  description: The keys that the backup holds.
                  type: object
                  properties:
                    ca:
                      description: The SHA-256 of the public key of the cluster's CA.
                      type: string
                      minLength: 1
                      maxLength: 64
                    sa:
                      description: The SHA-256 of the public key of the service-account key.
                      type: string
                      minLength: 1
                      maxLength: 64
                    proxy:
                      description: The SHA-256 of the public key of the front proxy's CA.
                      type: string
                      minLength: 1
                      maxLength: 64
                    etcd:
                      description: The SHA-256 of the public key of etcd's CA.
                      type: string
                      minLength: 1
                      maxLength: 64
                missing:
                  description: The objects that a recovery needs and that this encrypted backup lacks, each with the cause.
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 1024
                replay:
                  description: With `spec.replayTo`, the changes that a restore applies to the snapshot, if there are any.
                  type: object
                  properties:
                    file:
                      type: string
                      minLength: 1
                      maxLength: 128
                      description: The file's name, in the snapshot's folder.
                    sha256:
                      type: string
                      minLength: 1
                      maxLength: 64
                      description: The SHA-256 of the file once it is decrypted and decompressed.
                  required:
                    - file
                    - sha256
                checkedFor:
                  description: The UID of the EtcdRestore or the new EtcdCluster for which the backup was last verified.
                  type: string
                  minLength: 1
                  maxLength: 64
          required:
            - spec
          description: One snapshot of a cluster's etcd. Deleting this object leaves the snapshot in storage.
