# Generated from lib/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.quorate.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: quorate.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: EtcdCluster
    listKind: EtcdClusterList
    plural: etcdclusters
    singular: etcdcluster
    shortNames:
      - qetcd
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
        - name: Desired
          type: integer
          jsonPath: .spec.replicas
        - name: Current
          type: integer
          jsonPath: .status.replicas
        - name: Ready
          type: integer
          jsonPath: .status.readyReplicas
        - name: Up-to-date
          type: integer
          jsonPath: .status.upToDateReplicas
        - name: Version
          type: string
          jsonPath: .spec.version
        - name: State
          type: string
          jsonPath: .status.conditions[?(@.type=="Settled")].reason
        - name: Stale
          type: date
          jsonPath: .status.conditions[?(@.type=="Stale")].lastTransitionTime
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Endpoints
          type: string
          jsonPath: .status.endpoints
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Settled")].message
          priority: 1
      selectableFields:
        - jsonPath: .spec.clusterName
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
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
                  description: The Cluster that this etcd belongs to. It can't be changed.
                replicas:
                  description: Number of members, which must be odd. The default is 1.
                  type: integer
                  minimum: 1
                  format: int32
                version:
                  type: string
                  minLength: 1
                  maxLength: 64
                  pattern: ^v?(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                  description: etcd version, such as `3.6.5`. A change replaces the machines.
                endpointMode:
                  description: How API servers find the members. With `Direct`, the default, they are given the members' addresses, and are replaced whenever those change. With `Stable` they are given fixed local ports, which follow the members. A change replaces the control plane's machines once.
                  type: string
                  enum:
                    - Direct
                    - Stable
                minReadySeconds:
                  description: How long a new voting member must stay healthy before the next member joins, or before its endpoint is published. The default is 0.
                  type: integer
                  minimum: 0
                  format: int32
                machineTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          description: Labels for each Machine.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations for each Machine.
                          type: object
                          additionalProperties:
                            type: string
                      description: Labels and annotations for the Machines. A change is copied to them, and replaces none.
                    spec:
                      type: object
                      properties:
                        infrastructureRef:
                          type: object
                          properties:
                            apiGroup:
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              description: API group of the template.
                            kind:
                              type: string
                              minLength: 1
                              maxLength: 63
                              pattern: ^[A-Z][A-Za-z0-9]*Template$
                              description: Kind of the template.
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              description: Name of the template, in this namespace.
                          required:
                            - apiGroup
                            - kind
                            - name
                          description: The infrastructure machine template to clone. Naming another one replaces the machines.
                        version:
                          description: A Kubernetes version for the Machines, for providers that choose the image by it. A change replaces them. By default each Machine gets the version that the control plane's spec has at the time, and is not replaced when that changes.
                          type: string
                          minLength: 1
                          maxLength: 64
                          pattern: ^v?(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      required:
                        - infrastructureRef
                      description: The spec of each Machine.
                  required:
                    - spec
                  description: The template for the Machines.
                memberNetwork:
                  description: The network on which members listen, as a CIDR such as `10.0.0.0/16`. By default a new cluster uses a private address if its first machine has one, and later members use the same network. A change replaces the machines.
                  format: cidr
                  type: string
                  minLength: 1
                  maxLength: 64
                extraArgs:
                  description: Further flags for etcd. A change replaces the machines.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 256
                        description: The flag, without its leading dashes.
                      value:
                        type: string
                        maxLength: 1024
                        description: Its value.
                    required:
                      - name
                      - value
                  x-kubernetes-validations:
                    - rule: self.all(arg, !(arg.name.replace('_', '-') in ['name', 'data-dir', 'listen-client-urls', 'listen-peer-urls', 'advertise-client-urls', 'initial-advertise-peer-urls', 'initial-cluster', 'initial-cluster-state', 'initial-cluster-token', 'cert-file', 'key-file', 'trusted-ca-file', 'client-cert-auth', 'peer-cert-file', 'peer-key-file', 'peer-trusted-ca-file', 'peer-client-cert-auth', 'pre-vote', 'config-file', 'force-new-cluster', 'auto-tls', 'peer-auto-tls', 'discovery', 'discovery-srv', 'discovery-token', 'discovery-endpoints']))
                      messageExpression: "\"can't set %s, which Quorate controls. Remove it.\".format([['name', 'data-dir', 'listen-client-urls', 'listen-peer-urls', 'advertise-client-urls', 'initial-advertise-peer-urls', 'initial-cluster', 'initial-cluster-state', 'initial-cluster-token', 'cert-file', 'key-file', 'trusted-ca-file', 'client-cert-auth', 'peer-cert-file', 'peer-key-file', 'peer-trusted-ca-file', 'peer-client-cert-auth', 'pre-vote', 'config-file', 'force-new-cluster', 'auto-tls', 'peer-auto-tls', 'discovery', 'discovery-srv', 'discovery-token', 'discovery-endpoints'].filter(flag, self.exists(arg, arg.name.replace('_', '-') == flag))])"
                extraSANs:
                  description: Further DNS names and IP addresses for the members' certificates. A change replaces the machines.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                    pattern: ^(\*\.)?[A-Za-z0-9:]([A-Za-z0-9.:-]*[A-Za-z0-9:])?$
                dataDir:
                  description: Where etcd keeps its data. The default is `/var/lib/etcd`. A change replaces the machines.
                  type: string
                  minLength: 1
                  maxLength: 512
                  pattern: ^\/[^\n\r]+$
                bootstrap:
                  description: How the machines are set up. A change replaces them.
                  type: object
                  properties:
                    format:
                      description: Format of the bootstrap data. The default is `cloud-config`.
                      type: string
                      enum:
                        - cloud-config
                        - ignition
                    ignition:
                      description: "Settings for `format: ignition`."
                      type: object
                      properties:
                        containerLinuxConfig:
                          description: Further units, files and other settings, in the YAML that Flatcar calls a Container Linux Config.
                          type: object
                          properties:
                            additionalConfig:
                              description: A Container Linux Config to add to the bootstrap data.
                              type: string
                              minLength: 1
                              maxLength: 32768
                            strict:
                              description: Refuses an unknown key or a missing mode in `additionalConfig`.
                              type: boolean
                        version:
                          description: Version of Ignition's specification. The default is `2.3`.
                          type: string
                          enum:
                            - "2.3"
                            - "3.0"
                    files:
                      description: Files to write.
                      maxItems: 200
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                            minLength: 1
                            maxLength: 512
                            description: Absolute path on the machine.
                          owner:
                            description: Such as `root:root`.
                            type: string
                            minLength: 1
                            maxLength: 256
                          permissions:
                            description: In octal, such as `0640`.
                            type: string
                            minLength: 1
                            maxLength: 16
                          encoding:
                            description: How the content is encoded.
                            type: string
                            enum:
                              - base64
                              - gzip
                              - gzip+base64
                          append:
                            description: Add to the file if it exists.
                            type: boolean
                          content:
                            description: The content. It may use `{{ ds.meta_data.… }}`.
                            type: string
                            minLength: 1
                            maxLength: 10240
                          contentFrom:
                            description: Takes the content from a Secret instead.
                            type: object
                            properties:
                              secret:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    description: Name of the Secret, in this namespace.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Its key.
                                required:
                                  - name
                                  - key
                                description: The Secret to read when a machine is made.
                            required:
                              - secret
                          contentFormat:
                            description: With `Template`, the content is a Go template of `{{ .controlPlane.version }}`. The default is `Raw`.
                            type: string
                            enum:
                              - Raw
                              - Template
                        required:
                          - path
                    users:
                      description: Users to create.
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 256
                            description: Login name.
                          gecos:
                            description: Full name or comment.
                            type: string
                            minLength: 1
                            maxLength: 256
                          groups:
                            description: Further groups, separated by commas.
                            type: string
                            minLength: 1
                            maxLength: 256
                          homeDir:
                            description: Home directory.
                            type: string
                            minLength: 1
                            maxLength: 256
                          inactive:
                            description: Marks the user as inactive.
                            type: boolean
                          shell:
                            description: Login shell.
                            type: string
                            minLength: 1
                            maxLength: 256
                          passwd:
                            description: Password hash.
                            type: string
                            minLength: 1
                            maxLength: 256
                          passwdFrom:
                            description: Takes the password hash from a Secret instead.
                            type: object
                            properties:
                              secret:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    description: Name of the Secret, in this namespace.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Its key.
                                required:
                                  - name
                                  - key
                                description: The Secret to read when a machine is made.
                            required:
                              - secret
                          primaryGroup:
                            description: Primary group.
                            type: string
                            minLength: 1
                            maxLength: 256
                          lockPassword:
                            description: Turns off login by password.
                            type: boolean
                          sudo:
                            description: A sudoers rule.
                            type: string
                            minLength: 1
                            maxLength: 256
                          sshAuthorizedKeys:
                            description: Public keys that may log in.
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                        required:
                          - name
                    bootCommands:
                      description: Shell commands to run early in every boot. They may use `{{ ds.meta_data.… }}`.
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 10240
                    ntp:
                      description: Time synchronisation.
                      type: object
                      properties:
                        enabled:
                          description: Turns time synchronisation on.
                          type: boolean
                        servers:
                          description: NTP servers.
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 512
                    diskSetup:
                      description: Disks to prepare.
                      type: object
                      properties:
                        partitions:
                          description: Partition tables to make.
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              device:
                                type: string
                                minLength: 1
                                maxLength: 256
                                description: The disk.
                              layout:
                                description: Whether to make one partition that fills the disk.
                                type: boolean
                              diskLayout:
                                description: The partitions to make, instead of `layout`.
                                minItems: 1
                                maxItems: 100
                                type: array
                                items:
                                  type: object
                                  properties:
                                    percentage:
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                      format: int32
                                      description: Its share of the disk.
                                    partitionType:
                                      description: "`Linux`, `LinuxSwap`, `LinuxRAID`, `LVM`, `Fat32`, `NTFS`, `LinuxExtended` or the GUID of a GPT type."
                                      type: string
                                      minLength: 1
                                      maxLength: 36
                                      pattern: ^(Linux|LinuxSwap|LinuxRAID|LVM|Fat32|NTFS|LinuxExtended|[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})$
                                  required:
                                    - percentage
                              overwrite:
                                description: Partitions the disk even if it holds data.
                                type: boolean
                              tableType:
                                description: Kind of partition table.
                                type: string
                                enum:
                                  - mbr
                                  - gpt
                            required:
                              - device
                        filesystems:
                          description: File systems to make.
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              device:
                                type: string
                                minLength: 1
                                maxLength: 256
                                description: The disk or partition.
                              filesystem:
                                type: string
                                minLength: 1
                                maxLength: 128
                                description: Such as `ext4`.
                              label:
                                description: Label of the file system.
                                type: string
                                minLength: 1
                                maxLength: 512
                              partition:
                                description: A number, `auto`, `any` or `none`.
                                type: string
                                minLength: 1
                                maxLength: 128
                              overwrite:
                                description: Formats even if a file system is there.
                                type: boolean
                              replaceFS:
                                description: A file system type that may be replaced.
                                type: string
                                minLength: 1
                                maxLength: 128
                              extraOpts:
                                description: Further options for mkfs.
                                maxItems: 100
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 256
                            required:
                              - device
                              - filesystem
                    mounts:
                      description: Mounts, each as the fields of an fstab line.
                      maxItems: 100
                      type: array
                      items:
                        maxItems: 6
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 512
                    install:
                      description: Where to get etcd when the image lacks `spec.version`.
                      type: object
                      properties:
                        url:
                          description: URL of a release archive (.tar.gz), in which `{version}` and `{arch}` are filled in. The default is etcd's own release.
                          type: string
                          minLength: 1
                          maxLength: 2048
                          pattern: ^https?:\/\/\S+$
                        sha256:
                          type: string
                          pattern: ^[0-9a-f]{64}$
                          description: SHA-256 of the archive. A machine refuses any other.
                      required:
                        - sha256
                    preEtcdCommands:
                      description: Shell commands to run before etcd is set up. They may use `{{ ds.meta_data.… }}`.
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 10240
                    postEtcdCommands:
                      description: Shell commands to run once the etcd unit has been started, which may be before the member has joined. They may use `{{ ds.meta_data.… }}`.
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 10240
                rollout:
                  description: When machines are replaced.
                  type: object
                  properties:
                    after:
                      type: string
                      format: date-time
                      description: Once this time has passed, machines made before it are replaced.
                    paused:
                      type: boolean
                      description: While true, no healthy machine is replaced for being outdated. Repairs and renewals of certificates go on.
                maintenanceWindow:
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
                  description: When healthy machines may start to be replaced, and members to be defragmented. Repairs don't wait for it. The default is the window of the cluster's other object, or else any time.
                remediation:
                  type: object
                  properties:
                    enabled:
                      description: Whether dead machines are replaced. The default is true.
                      type: boolean
                    unhealthyAfterSeconds:
                      description: How long a machine must stay unhealthy to count as dead. A member that answers clients but has lost its peers counts as dead after at most 10 s. The default is 300.
                      type: integer
                      minimum: 1
                      format: int32
                    bootTimeoutSeconds:
                      description: How long a new machine may take to boot, and again to join. The default is 1800.
                      type: integer
                      minimum: 1
                      format: int32
                    retryPeriodSeconds:
                      description: The wait before a failed replacement is itself replaced. It doubles with each retry, up to 64 times this value. The default is 10.
                      type: integer
                      minimum: 0
                      format: int32
                    minHealthyPeriodSeconds:
                      description: A replacement that fails within this time counts as a retry. The default is 3600.
                      type: integer
                      minimum: 0
                      format: int32
                    maxRetry:
                      description: How many retries in a row to make. The default is no limit.
                      type: integer
                      minimum: 0
                      format: int32
                  description: Replacement of dead machines.
                backup:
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
                      description: Whether an upgrade of etcd or Kubernetes waits for a verified backup. The default is true.
                      type: boolean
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
                  description: Backups of etcd's data. A change replaces no machine.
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
                certificates:
                  description: Settings for etcd's certificates. A member's certificate is renewed in place once a third of its life has passed.
                  type: object
                  properties:
                    lifetimeSeconds:
                      description: How long new certificates of members, and of API servers as etcd's clients, are valid. The default is three years.
                      type: integer
                      minimum: 60
                      format: int32
                rotation:
                  type: object
                  properties:
                    etcd:
                      description: The rotation of etcd's CA.
                      type: object
                      properties:
                        generation:
                          type: integer
                          minimum: 0
                          format: int32
                          description: Raise this above the generation in `status.rotations` to start a rotation. Lower it again to take the rotation back, which is possible until the phase `DropOld`.
                        secretRef:
                          description: A Secret with the new key as `tls.key`, and its certificate or public key as `tls.crt`. It is read when the rotation starts. By default Quorate generates the key.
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
                      required:
                        - generation
                  description: Replaces etcd's CA. A rotation replaces the members and the API servers three times.
                initialBackup:
                  description: An EtcdBackup in this namespace, whose data a new cluster starts with. It is ignored once the cluster has started.
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                adopt:
                  description: An existing etcd cluster to take over, instead of starting a new one.
                  type: object
                  properties:
                    endpoints:
                      minItems: 1
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 512
                        pattern: ^https:\/\/[^\s/?#@]+\/?$
                      description: Client URLs of the existing members. It is enough that one of them answers.
                    authoritySecretRef:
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
                      description: A Secret with the CA that signed the existing etcd's member and client certificates, as `tls.crt` and `tls.key`.
                    clusterID:
                      description: Set this to the `status.clusterID` that Quorate reports, to confirm the adoption. Until then, Quorate only observes the etcd.
                      type: string
                      minLength: 1
                      maxLength: 16
                      pattern: ^[0-9a-f]+$
                  required:
                    - endpoints
                    - authoritySecretRef
                deletionPolicy:
                  type: string
                  enum:
                    - Delete
                    - Orphan
                  description: What deleting this object does. `Delete`, the default, destroys its machines. `Orphan` leaves them running, with their Secrets, unless the Cluster is being deleted.
              required:
                - clusterName
                - version
                - machineTemplate
              description: The desired state.
              x-kubernetes-validations:
                - rule: "!(true && self.?replicas.orValue(1) % 2 == 0) || (oldSelf.hasValue() && true && oldSelf.value().?replicas.orValue(1) % 2 == 0 && self.?replicas.orValue(1) == oldSelf.value().?replicas.orValue(1))"
                  optionalOldSelf: true
                  fieldPath: .replicas
                  messageExpression: '"%d must be odd, since these are etcd members. Use %d or %d.".format([self.?replicas.orValue(1), self.?replicas.orValue(1) - 1, self.?replicas.orValue(1) + 1])'
                - rule: self.clusterName == oldSelf.clusterName
                  fieldPath: .clusterName
                  messageExpression: "\"can't change from '%s' to '%s'. Undo the change, and create another EtcdCluster.\".format([oldSelf.clusterName, self.clusterName])"
            status:
              description: The state that Quorate last observed.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  minimum: 0
                  format: int64
                selector:
                  description: Label selector for the Machines.
                  type: string
                replicas:
                  description: The number of machines that exist.
                  type: integer
                  minimum: 0
                  format: int32
                readyReplicas:
                  description: The number of machines that are healthy. A control-plane Machine also has to be `Ready`.
                  type: integer
                  minimum: 0
                  format: int32
                upToDateReplicas:
                  description: The number of machines that match the spec. An etcd machine counts once its member votes.
                  type: integer
                  minimum: 0
                  format: int32
                unhealthyMachines:
                  description: Machines that were healthy earlier, and are now unhealthy or of unknown health.
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                rollout:
                  description: The rollout of the whole cluster. It is present while healthy machines have yet to be replaced.
                  type: object
                  properties:
                    phase:
                      type: string
                      enum:
                        - WaitingForWindow
                        - WaitingForTurn
                        - Paused
                        - Rolling
                        - Failed
                      description: "`Failed` is shown only under a RolloutPolicy, which then starts no other cluster."
                    policy:
                      description: The RolloutPolicy that it waits for.
                      type: string
                      minLength: 1
                      maxLength: 253
                    notBefore:
                      description: The earliest time at which it can go on, if that is known.
                      type: string
                      format: date-time
                    placeTakenAt:
                      description: Since when it has had a place under its RolloutPolicies.
                      type: string
                      format: date-time
                  required:
                    - phase
                conditions:
                  description: "`Available` is true while requests are served. `Settled` is true when the machines match the spec; otherwise its reason says what Quorate is waiting for."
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
                endpoints:
                  description: The client URLs that API servers should use, sorted.
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 512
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
                nextCertificate:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 512
                      description: The Machine or the Secret that has the certificate.
                    expiresAt:
                      type: string
                      format: date-time
                      description: When the certificate expires.
                  required:
                    - name
                    - expiresAt
                  description: The certificate that is next to expire.
                certificates:
                  description: Every certificate that Quorate watches, by expiry.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 512
                        description: The Machine or the Secret that has the certificate.
                      expiresAt:
                        type: string
                        format: date-time
                        description: When the certificate expires.
                    required:
                      - name
                      - expiresAt
                rotations:
                  description: Each key whose rotation has been asked for, now or earlier. Any other key has the generation 0.
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        enum:
                          - etcd
                          - ca
                          - proxy
                          - sa
                        description: The key, by its name in `spec.rotation`.
                      generation:
                        type: integer
                        minimum: 0
                        format: int32
                        description: The generation that the key has. It changes when the phase `DropOld` begins.
                      phase:
                        type: string
                        enum:
                          - Pending
                          - TrustBoth
                          - SignWithNew
                          - DropOld
                          - SignWithOld
                          - DropNew
                          - Complete
                        description: A rotation goes from `Pending` through `TrustBoth`, `SignWithNew` and `DropOld` to `Complete`. One that is taken back goes through `SignWithOld` and `DropNew`.
                      waitingFor:
                        description: "The Machines that have to be replaced in this phase: first those that Quorate replaces, and then up to 100 workers, which you replace. A worker node without a Machine is `Node/NAME`."
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 258
                      workloadCutoff:
                        description: The phase ends once the worker nodes, Pods or token Secrets that were created until this time are gone.
                        type: string
                        format: date-time
                      message:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: What this phase does, or what it waits for.
                    required:
                      - key
                      - generation
                      - phase
                      - message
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
          description: An etcd cluster on Cluster API machines of its own.
