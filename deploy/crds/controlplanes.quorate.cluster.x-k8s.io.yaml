# Generated from lib/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplanes.quorate.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: quorate.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: ControlPlane
    listKind: ControlPlaneList
    plural: controlplanes
    singular: controlplane
    shortNames:
      - qcp
    categories:
      - cluster-api
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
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
        - name: Etcd
          type: string
          jsonPath: .spec.etcdClusterRef.name
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Settled")].message
          priority: 1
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
                replicas:
                  description: Number of machines, which must be odd with stacked etcd. The default is 1.
                  type: integer
                  minimum: 1
                  format: int32
                version:
                  type: string
                  minLength: 1
                  maxLength: 64
                  pattern: ^v?(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                  description: Kubernetes version, such as `v1.34.3`. A change replaces the machines.
                etcdClusterRef:
                  description: The EtcdCluster that holds the data. Quorate keeps the API servers pointed at its members.
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: Name of the EtcdCluster, in this namespace.
                  required:
                    - name
                etcdClusterTemplate:
                  description: Quorate creates an EtcdCluster from this template and keeps it up to date, which is how a ClusterClass gets external etcd. `etcdClusterRef` then defaults to the ControlPlane's own name.
                  type: object
                  properties:
                    spec:
                      type: object
                      properties:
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
                          description: The template for the Machines.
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
                              description: The spec of each Machine.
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
                        - version
                      description: An EtcdCluster's spec, without `clusterName`. The default of `machineTemplate.spec.infrastructureRef` is the ControlPlane's own.
                  required:
                    - spec
                stackedEtcd:
                  description: How Quorate manages stacked etcd. A change replaces no machine.
                  type: object
                  properties:
                    access:
                      description: How Quorate reaches the members. `PortForward`, the default, goes through the workload cluster's API server. `Direct` connects to port 2379 of each machine.
                      type: string
                      enum:
                        - PortForward
                        - Direct
                    certificateAuthority:
                      description: Who creates etcd's CA for a new cluster. With `Generated`, the default, Quorate does. With `Workload`, the control-plane machines do, and publish it in the workload cluster's Secret `kube-system/cluster-etcd`.
                      type: string
                      enum:
                        - Generated
                        - Workload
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
                    initialBackup:
                      description: An EtcdBackup in this namespace, whose data a new cluster starts with. It is ignored once the cluster has started.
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
                        deletion:
                          description: Timeouts for deleting a Machine. A change is copied to the Machines, and replaces none.
                          type: object
                          properties:
                            nodeDrainTimeoutSeconds:
                              description: How long a drain may take. The default is no limit.
                              type: integer
                              minimum: 0
                              format: int32
                            nodeVolumeDetachTimeoutSeconds:
                              description: How long volumes may take to detach. The default is no limit.
                              type: integer
                              minimum: 0
                              format: int32
                            nodeDeletionTimeoutSeconds:
                              description: How long to try deleting the Node. The default is 10.
                              type: integer
                              minimum: 0
                              format: int32
                        readinessGates:
                          description: Further conditions that a Machine needs to be `Ready`. A change is copied to the Machines, and replaces none.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              conditionType:
                                type: string
                                minLength: 1
                                maxLength: 316
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                description: The type of a condition of the Machine.
                              polarity:
                                description: With `Positive`, the default, the condition has to be true. With `Negative`, it has to be false.
                                type: string
                                enum:
                                  - Positive
                                  - Negative
                            required:
                              - conditionType
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - conditionType
                        taints:
                          description: Taints for the Nodes, which need Cluster API's feature gate `MachineTaintPropagation`. A change is copied to the Machines, and replaces none.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                minLength: 1
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                description: Key of the taint.
                              value:
                                description: Its value.
                                type: string
                                minLength: 1
                                maxLength: 63
                                pattern: ^([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                              effect:
                                type: string
                                enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                description: Its effect.
                              propagation:
                                type: string
                                enum:
                                  - Always
                                  - OnInitialization
                                description: With `Always`, Cluster API keeps the taint on the Node. With `OnInitialization`, it adds it once.
                            required:
                              - key
                              - effect
                              - propagation
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - key
                            - effect
                      required:
                        - infrastructureRef
                      description: The spec of each Machine.
                  required:
                    - spec
                  description: The template for the Machines.
                machineNaming:
                  description: How new Machines are named. The default is `<cluster>-<hash>-cp-<number>`. A change replaces none.
                  type: object
                  properties:
                    template:
                      description: It must have `{{ .random }}`, which becomes 5 characters. It may have `{{ .cluster.name }}`, and `{{ .kubeadmControlPlane.name }}` for this object's name. A name of over 63 characters is cut to 58, and gets the 5 at its end.
                      type: string
                      minLength: 1
                      maxLength: 256
                      pattern: \{\{ *\.random *\}\}
                kubeadmConfigSpec:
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
                    clusterConfiguration:
                      description: Settings that all machines share, kept in the workload cluster's `kubeadm-config` ConfigMap.
                      type: object
                      properties:
                        etcd:
                          description: Where etcd runs. With neither `external` nor `spec.etcdClusterRef`, it is stacked.
                          type: object
                          properties:
                            external:
                              description: etcd on other machines.
                              type: object
                              properties:
                                endpoints:
                                  description: "Client URLs, each `https://host:port`. With `spec.etcdClusterRef`, leave them out: Quorate fills them in. A change replaces the machines."
                                  maxItems: 50
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                  x-kubernetes-validations:
                                    - rule: self.all(url, !url.startsWith('http://'))
                                      messageExpression: '"an http:// URL has no TLS, which kubeadm refuses. Serve etcd over TLS, and use https://."'
                                caFile:
                                  description: Where machines keep etcd's CA. The default is `/etc/kubernetes/pki/etcd/ca.crt`.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                certFile:
                                  description: Where machines keep their client certificate for etcd. The default is `/etc/kubernetes/pki/apiserver-etcd-client.crt`.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                keyFile:
                                  description: Where machines keep the key of that certificate. The default is `/etc/kubernetes/pki/apiserver-etcd-client.key`.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                            local:
                              description: Settings for stacked etcd.
                              type: object
                              properties:
                                imageRepository:
                                  description: Registry of the etcd image.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                imageTag:
                                  description: Tag of the etcd image.
                                  type: string
                                  minLength: 1
                                  maxLength: 256
                                dataDir:
                                  description: Where etcd keeps its data.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                extraArgs:
                                  description: Further flags for etcd.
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
                                    - rule: self.all(arg, !(arg.name.replace('_', '-') in ['advertise-client-urls', 'initial-advertise-peer-urls', 'initial-cluster', 'initial-cluster-state', 'force-new-cluster', 'config-file']))
                                      messageExpression: "\"can't set %s, which Quorate controls. Remove it.\".format([['advertise-client-urls', 'initial-advertise-peer-urls', 'initial-cluster', 'initial-cluster-state', 'force-new-cluster', 'config-file'].filter(flag, self.exists(arg, arg.name.replace('_', '-') == flag))])"
                                extraEnvs:
                                  description: Further environment variables.
                                  maxItems: 100
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        minLength: 1
                                        maxLength: 256
                                        description: Name of the variable.
                                      value:
                                        description: Its value.
                                        type: string
                                      valueFrom:
                                        description: Where the value comes from instead, as in a Pod. Kubernetes does not support a ConfigMap or a Secret in a static Pod, such as this one.
                                        type: object
                                        properties:
                                          fieldRef:
                                            description: A field of the Pod.
                                            type: object
                                            properties:
                                              apiVersion:
                                                description: The version of the schema. The default is `v1`.
                                                type: string
                                              fieldPath:
                                                type: string
                                                minLength: 1
                                                maxLength: 512
                                                description: The field, such as `status.hostIP`.
                                            required:
                                              - fieldPath
                                          resourceFieldRef:
                                            description: One of the container's requests or limits.
                                            type: object
                                            properties:
                                              containerName:
                                                description: Name of the container.
                                                type: string
                                              resource:
                                                type: string
                                                minLength: 1
                                                maxLength: 256
                                                description: The resource, such as `limits.memory`.
                                              divisor:
                                                description: The unit of the value. The default is 1.
                                                anyOf:
                                                  - type: integer
                                                  - type: string
                                                x-kubernetes-int-or-string: true
                                                pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                            required:
                                              - resource
                                          fileKeyRef:
                                            description: A key in a file of variables.
                                            type: object
                                            properties:
                                              volumeName:
                                                type: string
                                                minLength: 1
                                                maxLength: 256
                                                description: Name of the volume.
                                              path:
                                                type: string
                                                minLength: 1
                                                maxLength: 512
                                                description: Path of the file in that volume.
                                              key:
                                                type: string
                                                minLength: 1
                                                maxLength: 256
                                                description: The key in that file.
                                              optional:
                                                description: Whether the container may start without the value.
                                                type: boolean
                                            required:
                                              - volumeName
                                              - path
                                              - key
                                          configMapKeyRef:
                                            description: A key of a ConfigMap in the workload cluster.
                                            type: object
                                            properties:
                                              name:
                                                description: Name of the ConfigMap.
                                                type: string
                                              key:
                                                type: string
                                                minLength: 1
                                                maxLength: 253
                                                description: Its key.
                                              optional:
                                                description: Whether the container may start without the value.
                                                type: boolean
                                            required:
                                              - key
                                          secretKeyRef:
                                            description: A key of a Secret in the workload cluster.
                                            type: object
                                            properties:
                                              name:
                                                description: Name of the Secret.
                                                type: string
                                              key:
                                                type: string
                                                minLength: 1
                                                maxLength: 253
                                                description: Its key.
                                              optional:
                                                description: Whether the container may start without the value.
                                                type: boolean
                                            required:
                                              - key
                                    required:
                                      - name
                                serverCertSANs:
                                  description: Further names for the server certificate.
                                  maxItems: 100
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                peerCertSANs:
                                  description: Further names for the peer certificate.
                                  maxItems: 100
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                        controlPlaneEndpoint:
                          description: Host and port of the API. The default is the Cluster's endpoint. It can't be changed.
                          type: string
                          minLength: 1
                          maxLength: 512
                        apiServer:
                          description: Settings for kube-apiserver.
                          type: object
                          properties:
                            extraArgs:
                              description: Further flags for this component.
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
                                - rule: self.all(arg, !(arg.name.replace('_', '-') in ['etcd-servers', 'etcd-cafile', 'etcd-certfile', 'etcd-keyfile']))
                                  messageExpression: "\"can't set %s, which Quorate controls. Remove it.\".format([['etcd-servers', 'etcd-cafile', 'etcd-certfile', 'etcd-keyfile'].filter(flag, self.exists(arg, arg.name.replace('_', '-') == flag))])"
                            extraVolumes:
                              description: Paths of the machine to mount in its Pod.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Name of the volume in the Pod.
                                  hostPath:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Path on the machine.
                                  mountPath:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Path in the Pod.
                                  readOnly:
                                    description: Mounts it read-only.
                                    type: boolean
                                  pathType:
                                    description: A hostPath type, such as `DirectoryOrCreate`.
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                required:
                                  - name
                                  - hostPath
                                  - mountPath
                            extraEnvs:
                              description: Further environment variables.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Name of the variable.
                                  value:
                                    description: Its value.
                                    type: string
                                  valueFrom:
                                    description: Where the value comes from instead, as in a Pod. Kubernetes does not support a ConfigMap or a Secret in a static Pod, such as this one.
                                    type: object
                                    properties:
                                      fieldRef:
                                        description: A field of the Pod.
                                        type: object
                                        properties:
                                          apiVersion:
                                            description: The version of the schema. The default is `v1`.
                                            type: string
                                          fieldPath:
                                            type: string
                                            minLength: 1
                                            maxLength: 512
                                            description: The field, such as `status.hostIP`.
                                        required:
                                          - fieldPath
                                      resourceFieldRef:
                                        description: One of the container's requests or limits.
                                        type: object
                                        properties:
                                          containerName:
                                            description: Name of the container.
                                            type: string
                                          resource:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: The resource, such as `limits.memory`.
                                          divisor:
                                            description: The unit of the value. The default is 1.
                                            anyOf:
                                              - type: integer
                                              - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                        required:
                                          - resource
                                      fileKeyRef:
                                        description: A key in a file of variables.
                                        type: object
                                        properties:
                                          volumeName:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: Name of the volume.
                                          path:
                                            type: string
                                            minLength: 1
                                            maxLength: 512
                                            description: Path of the file in that volume.
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: The key in that file.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - volumeName
                                          - path
                                          - key
                                      configMapKeyRef:
                                        description: A key of a ConfigMap in the workload cluster.
                                        type: object
                                        properties:
                                          name:
                                            description: Name of the ConfigMap.
                                            type: string
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 253
                                            description: Its key.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - key
                                      secretKeyRef:
                                        description: A key of a Secret in the workload cluster.
                                        type: object
                                        properties:
                                          name:
                                            description: Name of the Secret.
                                            type: string
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 253
                                            description: Its key.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - key
                                required:
                                  - name
                            certSANs:
                              description: Further names for the serving certificate.
                              maxItems: 100
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                        controllerManager:
                          description: Settings for kube-controller-manager.
                          type: object
                          properties:
                            extraArgs:
                              description: Further flags for this component.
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
                            extraVolumes:
                              description: Paths of the machine to mount in its Pod.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Name of the volume in the Pod.
                                  hostPath:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Path on the machine.
                                  mountPath:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Path in the Pod.
                                  readOnly:
                                    description: Mounts it read-only.
                                    type: boolean
                                  pathType:
                                    description: A hostPath type, such as `DirectoryOrCreate`.
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                required:
                                  - name
                                  - hostPath
                                  - mountPath
                            extraEnvs:
                              description: Further environment variables.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Name of the variable.
                                  value:
                                    description: Its value.
                                    type: string
                                  valueFrom:
                                    description: Where the value comes from instead, as in a Pod. Kubernetes does not support a ConfigMap or a Secret in a static Pod, such as this one.
                                    type: object
                                    properties:
                                      fieldRef:
                                        description: A field of the Pod.
                                        type: object
                                        properties:
                                          apiVersion:
                                            description: The version of the schema. The default is `v1`.
                                            type: string
                                          fieldPath:
                                            type: string
                                            minLength: 1
                                            maxLength: 512
                                            description: The field, such as `status.hostIP`.
                                        required:
                                          - fieldPath
                                      resourceFieldRef:
                                        description: One of the container's requests or limits.
                                        type: object
                                        properties:
                                          containerName:
                                            description: Name of the container.
                                            type: string
                                          resource:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: The resource, such as `limits.memory`.
                                          divisor:
                                            description: The unit of the value. The default is 1.
                                            anyOf:
                                              - type: integer
                                              - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                        required:
                                          - resource
                                      fileKeyRef:
                                        description: A key in a file of variables.
                                        type: object
                                        properties:
                                          volumeName:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: Name of the volume.
                                          path:
                                            type: string
                                            minLength: 1
                                            maxLength: 512
                                            description: Path of the file in that volume.
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: The key in that file.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - volumeName
                                          - path
                                          - key
                                      configMapKeyRef:
                                        description: A key of a ConfigMap in the workload cluster.
                                        type: object
                                        properties:
                                          name:
                                            description: Name of the ConfigMap.
                                            type: string
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 253
                                            description: Its key.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - key
                                      secretKeyRef:
                                        description: A key of a Secret in the workload cluster.
                                        type: object
                                        properties:
                                          name:
                                            description: Name of the Secret.
                                            type: string
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 253
                                            description: Its key.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - key
                                required:
                                  - name
                        scheduler:
                          description: Settings for kube-scheduler.
                          type: object
                          properties:
                            extraArgs:
                              description: Further flags for this component.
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
                            extraVolumes:
                              description: Paths of the machine to mount in its Pod.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Name of the volume in the Pod.
                                  hostPath:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Path on the machine.
                                  mountPath:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                    description: Path in the Pod.
                                  readOnly:
                                    description: Mounts it read-only.
                                    type: boolean
                                  pathType:
                                    description: A hostPath type, such as `DirectoryOrCreate`.
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                required:
                                  - name
                                  - hostPath
                                  - mountPath
                            extraEnvs:
                              description: Further environment variables.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Name of the variable.
                                  value:
                                    description: Its value.
                                    type: string
                                  valueFrom:
                                    description: Where the value comes from instead, as in a Pod. Kubernetes does not support a ConfigMap or a Secret in a static Pod, such as this one.
                                    type: object
                                    properties:
                                      fieldRef:
                                        description: A field of the Pod.
                                        type: object
                                        properties:
                                          apiVersion:
                                            description: The version of the schema. The default is `v1`.
                                            type: string
                                          fieldPath:
                                            type: string
                                            minLength: 1
                                            maxLength: 512
                                            description: The field, such as `status.hostIP`.
                                        required:
                                          - fieldPath
                                      resourceFieldRef:
                                        description: One of the container's requests or limits.
                                        type: object
                                        properties:
                                          containerName:
                                            description: Name of the container.
                                            type: string
                                          resource:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: The resource, such as `limits.memory`.
                                          divisor:
                                            description: The unit of the value. The default is 1.
                                            anyOf:
                                              - type: integer
                                              - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                        required:
                                          - resource
                                      fileKeyRef:
                                        description: A key in a file of variables.
                                        type: object
                                        properties:
                                          volumeName:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: Name of the volume.
                                          path:
                                            type: string
                                            minLength: 1
                                            maxLength: 512
                                            description: Path of the file in that volume.
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 256
                                            description: The key in that file.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - volumeName
                                          - path
                                          - key
                                      configMapKeyRef:
                                        description: A key of a ConfigMap in the workload cluster.
                                        type: object
                                        properties:
                                          name:
                                            description: Name of the ConfigMap.
                                            type: string
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 253
                                            description: Its key.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - key
                                      secretKeyRef:
                                        description: A key of a Secret in the workload cluster.
                                        type: object
                                        properties:
                                          name:
                                            description: Name of the Secret.
                                            type: string
                                          key:
                                            type: string
                                            minLength: 1
                                            maxLength: 253
                                            description: Its key.
                                          optional:
                                            description: Whether the container may start without the value.
                                            type: boolean
                                        required:
                                          - key
                                required:
                                  - name
                        dns:
                          description: The CoreDNS image. A change replaces no machine.
                          type: object
                          properties:
                            imageRepository:
                              description: Registry of the CoreDNS image.
                              type: string
                              minLength: 1
                              maxLength: 512
                            imageTag:
                              description: Tag of the CoreDNS image. The update waits until the Corefile suits that version.
                              type: string
                              minLength: 1
                              maxLength: 128
                              pattern: ^\w[\w.-]*$
                        certificatesDir:
                          description: Where machines keep their certificates. The default is `/etc/kubernetes/pki`. It can't be changed.
                          type: string
                          minLength: 1
                          maxLength: 512
                        imageRepository:
                          description: Registry of the control-plane images.
                          type: string
                          minLength: 1
                          maxLength: 512
                        featureGates:
                          description: kubeadm's feature gates.
                          type: object
                          additionalProperties:
                            type: boolean
                        certificateValidityPeriodDays:
                          description: Lifetime of the certificates that kubeadm signs.
                          type: integer
                          minimum: 1
                          maximum: 1095
                          format: int32
                        caCertificateValidityPeriodDays:
                          description: Lifetime of new CAs. The default is 3650.
                          type: integer
                          minimum: 1
                          maximum: 36500
                          format: int32
                        encryptionAlgorithm:
                          description: Algorithm of new keys. The default is `RSA-2048`.
                          type: string
                          enum:
                            - ECDSA-P256
                            - ECDSA-P384
                            - RSA-2048
                            - RSA-3072
                            - RSA-4096
                    initConfiguration:
                      description: Settings for the machine that runs `kubeadm init`.
                      type: object
                      properties:
                        nodeRegistration:
                          description: How the Node registers.
                          type: object
                          properties:
                            name:
                              description: Name of the Node, such as `{{ ds.meta_data.local_hostname }}`.
                              type: string
                              minLength: 1
                              maxLength: 253
                            criSocket:
                              description: Socket of the container runtime.
                              type: string
                              minLength: 1
                              maxLength: 512
                            taints:
                              description: Taints of the Node. An empty list means none.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 317
                                    description: Key of the taint.
                                  value:
                                    description: Its value.
                                    type: string
                                  effect:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Its effect, such as `NoSchedule`.
                                  timeAdded:
                                    description: When it was added, which matters only for `NoExecute`.
                                    type: string
                                    format: date-time
                                required:
                                  - key
                                  - effect
                            kubeletExtraArgs:
                              description: Further flags for the kubelet.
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
                            ignorePreflightErrors:
                              description: Preflight checks that may fail.
                              maxItems: 50
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                            imagePullPolicy:
                              description: When kubeadm pulls images.
                              type: string
                              enum:
                                - Always
                                - IfNotPresent
                                - Never
                            imagePullSerial:
                              description: Pulls one image at a time.
                              type: boolean
                        skipPhases:
                          description: Phases of kubeadm to skip.
                          maxItems: 50
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        patches:
                          description: Patches for the components that kubeadm sets up.
                          type: object
                          properties:
                            directory:
                              description: Directory on the machine that holds the patches.
                              type: string
                              minLength: 1
                              maxLength: 512
                        timeouts:
                          description: kubeadm's timeouts.
                          type: object
                          properties:
                            controlPlaneComponentHealthCheckSeconds:
                              description: How long kubeadm waits for the components to be healthy.
                              type: integer
                              minimum: 0
                              format: int32
                            kubeletHealthCheckSeconds:
                              description: How long kubeadm waits for the kubelet to be healthy.
                              type: integer
                              minimum: 0
                              format: int32
                            kubernetesAPICallSeconds:
                              description: How long kubeadm waits for a call to the API.
                              type: integer
                              minimum: 0
                              format: int32
                            etcdAPICallSeconds:
                              description: How long kubeadm waits for a call to etcd.
                              type: integer
                              minimum: 0
                              format: int32
                            tlsBootstrapSeconds:
                              description: How long kubeadm waits for the kubelet's certificate.
                              type: integer
                              minimum: 0
                              format: int32
                            discoverySeconds:
                              description: How long kubeadm waits for discovery.
                              type: integer
                              minimum: 0
                              format: int32
                        localAPIEndpoint:
                          description: This machine's own API server endpoint.
                          type: object
                          properties:
                            advertiseAddress:
                              description: The address to advertise.
                              type: string
                              minLength: 1
                              maxLength: 39
                            bindPort:
                              description: The port to serve on. The default is 6443.
                              type: integer
                              minimum: 1
                              format: int32
                        bootstrapTokens:
                          description: Tokens that `kubeadm init` creates in a new cluster. A change replaces no machine.
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              token:
                                type: string
                                minLength: 1
                                maxLength: 23
                                description: "The token: 6 lower-case letters or digits, a dot, and 16 more."
                              description:
                                description: What the token is for.
                                type: string
                                minLength: 1
                                maxLength: 512
                              ttlSeconds:
                                description: How long it is valid. The default is a day, and 0 means for ever.
                                type: integer
                                minimum: 0
                                format: int32
                              usages:
                                description: "What it may be used for: `signing`, `authentication`, or by default both."
                                maxItems: 100
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 256
                              groups:
                                description: The groups that it authenticates as.
                                maxItems: 100
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 256
                            required:
                              - token
                    joinConfiguration:
                      description: Settings for the machines that run `kubeadm join`.
                      type: object
                      properties:
                        nodeRegistration:
                          description: How the Node registers.
                          type: object
                          properties:
                            name:
                              description: Name of the Node, such as `{{ ds.meta_data.local_hostname }}`.
                              type: string
                              minLength: 1
                              maxLength: 253
                            criSocket:
                              description: Socket of the container runtime.
                              type: string
                              minLength: 1
                              maxLength: 512
                            taints:
                              description: Taints of the Node. An empty list means none.
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 317
                                    description: Key of the taint.
                                  value:
                                    description: Its value.
                                    type: string
                                  effect:
                                    type: string
                                    minLength: 1
                                    maxLength: 256
                                    description: Its effect, such as `NoSchedule`.
                                  timeAdded:
                                    description: When it was added, which matters only for `NoExecute`.
                                    type: string
                                    format: date-time
                                required:
                                  - key
                                  - effect
                            kubeletExtraArgs:
                              description: Further flags for the kubelet.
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
                            ignorePreflightErrors:
                              description: Preflight checks that may fail.
                              maxItems: 50
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                            imagePullPolicy:
                              description: When kubeadm pulls images.
                              type: string
                              enum:
                                - Always
                                - IfNotPresent
                                - Never
                            imagePullSerial:
                              description: Pulls one image at a time.
                              type: boolean
                        skipPhases:
                          description: Phases of kubeadm to skip.
                          maxItems: 50
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                        patches:
                          description: Patches for the components that kubeadm sets up.
                          type: object
                          properties:
                            directory:
                              description: Directory on the machine that holds the patches.
                              type: string
                              minLength: 1
                              maxLength: 512
                        timeouts:
                          description: kubeadm's timeouts.
                          type: object
                          properties:
                            controlPlaneComponentHealthCheckSeconds:
                              description: How long kubeadm waits for the components to be healthy.
                              type: integer
                              minimum: 0
                              format: int32
                            kubeletHealthCheckSeconds:
                              description: How long kubeadm waits for the kubelet to be healthy.
                              type: integer
                              minimum: 0
                              format: int32
                            kubernetesAPICallSeconds:
                              description: How long kubeadm waits for a call to the API.
                              type: integer
                              minimum: 0
                              format: int32
                            etcdAPICallSeconds:
                              description: How long kubeadm waits for a call to etcd.
                              type: integer
                              minimum: 0
                              format: int32
                            tlsBootstrapSeconds:
                              description: How long kubeadm waits for the kubelet's certificate.
                              type: integer
                              minimum: 0
                              format: int32
                            discoverySeconds:
                              description: How long kubeadm waits for discovery.
                              type: integer
                              minimum: 0
                              format: int32
                        controlPlane:
                          description: Settings of the joining control-plane instance.
                          type: object
                          properties:
                            localAPIEndpoint:
                              description: This machine's own API server endpoint.
                              type: object
                              properties:
                                advertiseAddress:
                                  description: The address to advertise.
                                  type: string
                                  minLength: 1
                                  maxLength: 39
                                bindPort:
                                  description: The port to serve on. The default is 6443.
                                  type: integer
                                  minimum: 1
                                  format: int32
                        discovery:
                          description: How a machine finds the cluster and comes to trust it. A change replaces no machine.
                          type: object
                          properties:
                            bootstrapToken:
                              description: Discovery with a bootstrap token, which is the default.
                              type: object
                              properties:
                                token:
                                  description: The token. By default, Cluster API creates one for each machine.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                apiServerEndpoint:
                                  description: Host and port of the API. The default is the Cluster's.
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                caCertHashes:
                                  description: Hashes of the CAs to trust. The default is that of the cluster's CA.
                                  maxItems: 100
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 512
                                unsafeSkipCAVerification:
                                  description: Allows a join without any such hash.
                                  type: boolean
                            file:
                              description: Discovery with a kubeconfig instead.
                              type: object
                              properties:
                                kubeConfigPath:
                                  type: string
                                  minLength: 1
                                  maxLength: 512
                                  description: Path of the kubeconfig on the machine, or its HTTPS URL.
                                kubeConfig:
                                  description: A kubeconfig to write to that path.
                                  type: object
                                  properties:
                                    cluster:
                                      description: How to reach the API.
                                      type: object
                                      properties:
                                        server:
                                          description: URL of the API. The default is the Cluster's endpoint.
                                          type: string
                                          minLength: 1
                                          maxLength: 512
                                        tlsServerName:
                                          description: The name to expect in the server's certificate.
                                          type: string
                                          minLength: 1
                                          maxLength: 512
                                        insecureSkipTLSVerify:
                                          description: Skips the check of the server's certificate.
                                          type: boolean
                                        certificateAuthorityData:
                                          description: The CA's certificate, in base64. The default is the cluster's CA.
                                          type: string
                                          minLength: 1
                                          maxLength: 51200
                                          format: byte
                                        proxyURL:
                                          description: A proxy for requests to the API.
                                          type: string
                                          minLength: 1
                                          maxLength: 512
                                    user:
                                      type: object
                                      properties:
                                        authProvider:
                                          description: An authentication plug-in.
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                              minLength: 1
                                              maxLength: 256
                                              description: Name of the plug-in.
                                            config:
                                              description: Its settings.
                                              type: object
                                              additionalProperties:
                                                type: string
                                          required:
                                            - name
                                        exec:
                                          description: A program on the machine that prints credentials.
                                          type: object
                                          properties:
                                            command:
                                              type: string
                                              minLength: 1
                                              maxLength: 1024
                                              description: The program.
                                            args:
                                              description: Its arguments.
                                              maxItems: 100
                                              type: array
                                              items:
                                                type: string
                                                minLength: 1
                                                maxLength: 512
                                            env:
                                              description: Its further environment variables.
                                              maxItems: 100
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  name:
                                                    type: string
                                                    minLength: 1
                                                    maxLength: 512
                                                    description: Name of the variable.
                                                  value:
                                                    type: string
                                                    minLength: 1
                                                    maxLength: 512
                                                    description: Its value.
                                                required:
                                                  - name
                                                  - value
                                            apiVersion:
                                              description: The version of ExecCredential that it prints.
                                              type: string
                                              minLength: 1
                                              maxLength: 512
                                            provideClusterInfo:
                                              description: Tells the program about the cluster.
                                              type: boolean
                                          required:
                                            - command
                                      description: How to authenticate, with either `authProvider` or `exec`.
                                  required:
                                    - user
                              required:
                                - kubeConfigPath
                            tlsBootstrapToken:
                              description: The token with which the kubelet asks for its certificate.
                              type: string
                              minLength: 1
                              maxLength: 512
                        caCertPath:
                          description: Where kubeadm writes the CA's certificate for the kubelet. The default is `/etc/kubernetes/pki/ca.crt`.
                          type: string
                          minLength: 1
                          maxLength: 512
                    preKubeadmCommands:
                      description: Shell commands to run before kubeadm. They may use `{{ ds.meta_data.… }}`.
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 10240
                    postKubeadmCommands:
                      description: Shell commands to run after kubeadm. They may use `{{ ds.meta_data.… }}`.
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 10240
                    verbosity:
                      description: kubeadm's log level.
                      type: integer
                      minimum: 0
                      format: int32
                rollout:
                  description: When and how machines are replaced.
                  type: object
                  properties:
                    after:
                      type: string
                      format: date-time
                      description: Once this time has passed, machines made before it are replaced.
                    before:
                      description: When machines are replaced to renew their certificates.
                      type: object
                      properties:
                        certificatesExpiryDays:
                          description: A machine is replaced this many days before its certificates expire. By default, it is replaced after two thirds of their life.
                          type: integer
                          minimum: 7
                          format: int32
                    paused:
                      type: boolean
                      description: While true, no healthy machine is replaced for being outdated. Repairs and renewals of certificates go on.
                    strategy:
                      description: How machines are replaced.
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - RollingUpdate
                          description: The only strategy is `RollingUpdate`.
                        rollingUpdate:
                          description: Settings of the rolling update.
                          type: object
                          properties:
                            maxSurge:
                              description: How many machines there may be beyond `replicas`. With 1, the default, a new machine is added before an old one is removed. With 0, an old one is removed first. With external etcd, this many new machines boot together. Stacked etcd allows at most 2, with which the next machine boots while the last one is destroyed.
                              type: integer
                              minimum: 0
                              format: int32
                      required:
                        - type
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
                kubeconfig:
                  description: The Secret `<cluster>-kubeconfig`, which is renewed half way through its certificate's life.
                  type: object
                  properties:
                    lifetimeSeconds:
                      description: How long the client certificate in the kubeconfig is valid. The default is one year.
                      type: integer
                      minimum: 60
                      format: int32
                rotation:
                  type: object
                  properties:
                    etcd:
                      description: The rotation of the CA of stacked etcd. For an EtcdCluster, use its own `spec.rotation`.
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
                    ca:
                      description: The rotation of the cluster's CA.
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
                    proxy:
                      description: The rotation of the front-proxy CA.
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
                    sa:
                      description: The rotation of the service-account key.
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
                  description: Replaces CAs and the service-account key. A rotation replaces the machines three times, and rotations that start together share those rollouts.
                deletionPolicy:
                  type: string
                  enum:
                    - Delete
                    - Orphan
                  description: What deleting this object does. `Delete`, the default, destroys its machines. `Orphan` leaves them running, with their Secrets, unless the Cluster is being deleted.
              required:
                - version
                - machineTemplate
              description: The desired state.
              x-kubernetes-validations:
                - rule: "!((!has(self.etcdClusterRef) && !self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && self.?replicas.orValue(1) % 2 == 0) || (oldSelf.hasValue() && (!has(oldSelf.value().etcdClusterRef) && !oldSelf.value().?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && oldSelf.value().?replicas.orValue(1) % 2 == 0 && self.?replicas.orValue(1) == oldSelf.value().?replicas.orValue(1))"
                  optionalOldSelf: true
                  fieldPath: .replicas
                  messageExpression: '"%d must be odd, since these are etcd members. Use %d or %d.".format([self.?replicas.orValue(1), self.?replicas.orValue(1) - 1, self.?replicas.orValue(1) + 1])'
                - rule: "!has(self.etcdClusterTemplate) || has(self.etcdClusterRef)"
                  fieldPath: .etcdClusterRef
                  messageExpression: '"has no default while the ControlPlane has no name. Name the EtcdCluster here."'
                - rule: "!((!has(self.etcdClusterRef) && !self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && self.?rollout.?strategy.?rollingUpdate.?maxSurge.orValue(1) == 0 && self.?replicas.orValue(1) < 3) || (oldSelf.hasValue() && (!has(oldSelf.value().etcdClusterRef) && !oldSelf.value().?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && oldSelf.value().?rollout.?strategy.?rollingUpdate.?maxSurge.orValue(1) == 0 && oldSelf.value().?replicas.orValue(1) < 3 && self.?replicas.orValue(1) == oldSelf.value().?replicas.orValue(1))"
                  optionalOldSelf: true
                  fieldPath: .rollout.strategy.rollingUpdate.maxSurge
                  messageExpression: "\"0 removes a member first, which stacked etcd can't afford with replicas: %d. Use 1, or at least 3 replicas.\".format([self.?replicas.orValue(1)])"
                - rule: "!((!has(self.etcdClusterRef) && !self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && self.?rollout.?strategy.?rollingUpdate.?maxSurge.orValue(1) > 2) || (oldSelf.hasValue() && (!has(oldSelf.value().etcdClusterRef) && !oldSelf.value().?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && oldSelf.value().?rollout.?strategy.?rollingUpdate.?maxSurge.orValue(1) > 2)"
                  optionalOldSelf: true
                  fieldPath: .rollout.strategy.rollingUpdate.maxSurge
                  messageExpression: '"%d is more than stacked etcd can use, because its members join one at a time. Use at most 2.".format([self.?rollout.?strategy.?rollingUpdate.?maxSurge.orValue(1)])'
                - rule: "!(!(!has(self.etcdClusterRef) && !self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?local.hasValue()) || (oldSelf.hasValue() && !(!has(oldSelf.value().etcdClusterRef) && !oldSelf.value().?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) && oldSelf.value().?kubeadmConfigSpec.?clusterConfiguration.?etcd.?local.hasValue())"
                  optionalOldSelf: true
                  fieldPath: .kubeadmConfigSpec.clusterConfiguration.etcd.local
                  messageExpression: '"is only for stacked etcd, and this control plane has external etcd. Remove it."'
                - rule: "((!has(self.etcdClusterRef) && !self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) ? 'stacked' : 'external') == ((!has(oldSelf.etcdClusterRef) && !oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) ? 'stacked' : 'external')"
                  fieldPath: .kubeadmConfigSpec.clusterConfiguration.etcd
                  messageExpression: "\"can't change from '%s' to '%s'. The data would be left behind. Undo the change, or create a new cluster.\".format([((!has(oldSelf.etcdClusterRef) && !oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) ? 'stacked' : 'external'), ((!has(self.etcdClusterRef) && !self.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()) ? 'stacked' : 'external')])"
                - rule: "self.?kubeadmConfigSpec.?clusterConfiguration.?controlPlaneEndpoint.hasValue() ? (oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?controlPlaneEndpoint.hasValue() ? self.kubeadmConfigSpec.clusterConfiguration.controlPlaneEndpoint == oldSelf.kubeadmConfigSpec.clusterConfiguration.controlPlaneEndpoint : self.kubeadmConfigSpec.clusterConfiguration.controlPlaneEndpoint == '') : (!oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?controlPlaneEndpoint.hasValue() || oldSelf.kubeadmConfigSpec.clusterConfiguration.controlPlaneEndpoint == '')"
                  fieldPath: .kubeadmConfigSpec.clusterConfiguration.controlPlaneEndpoint
                  messageExpression: "\"can't change from '%s' to '%s'. Every node and kubeconfig holds it. Undo the change, and add a further name to apiServer.certSANs instead.\".format([oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?controlPlaneEndpoint.orValue(''), self.?kubeadmConfigSpec.?clusterConfiguration.?controlPlaneEndpoint.orValue('')])"
                - rule: "self.?kubeadmConfigSpec.?clusterConfiguration.?certificatesDir.hasValue() ? (oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?certificatesDir.hasValue() ? self.kubeadmConfigSpec.clusterConfiguration.certificatesDir == oldSelf.kubeadmConfigSpec.clusterConfiguration.certificatesDir : self.kubeadmConfigSpec.clusterConfiguration.certificatesDir == '/etc/kubernetes/pki') : (!oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?certificatesDir.hasValue() || oldSelf.kubeadmConfigSpec.clusterConfiguration.certificatesDir == '/etc/kubernetes/pki')"
                  fieldPath: .kubeadmConfigSpec.clusterConfiguration.certificatesDir
                  messageExpression: "\"can't change from '%s' to '%s'. Every kubelet looks for the CA there. Undo the change.\".format([oldSelf.?kubeadmConfigSpec.?clusterConfiguration.?certificatesDir.orValue('/etc/kubernetes/pki'), self.?kubeadmConfigSpec.?clusterConfiguration.?certificatesDir.orValue('/etc/kubernetes/pki')])"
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
                availableReplicas:
                  description: The number of ready machines whose Machine is `Available`.
                  type: integer
                  minimum: 0
                  format: int32
                initialization:
                  description: Progress of the cluster's initialization, which Cluster API reads.
                  type: object
                  properties:
                    controlPlaneInitialized:
                      description: Whether the workload cluster's API has answered at least once.
                      type: boolean
                lastRemediation:
                  description: The last repair.
                  type: object
                  properties:
                    machine:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The Machine that was deleted.
                    time:
                      type: string
                      format: date-time
                      description: When it was deleted.
                    retryCount:
                      type: integer
                      minimum: 0
                      format: int32
                      description: How many replacements in a row had failed by then.
                  required:
                    - machine
                    - time
                    - retryCount
                clusterID:
                  description: With stacked etcd, etcd's cluster ID, in hexadecimal.
                  type: string
                  minLength: 1
                  maxLength: 16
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
                etcdMembers:
                  description: With stacked etcd, etcd's own member list.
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
                version:
                  description: The lowest Kubernetes version among the machines.
                  type: string
                  minLength: 1
                  maxLength: 256
                versions:
                  description: Machines by version, lowest first.
                  type: array
                  items:
                    type: object
                    properties:
                      version:
                        type: string
                        minLength: 1
                        maxLength: 256
                        description: A Kubernetes version.
                      replicas:
                        type: integer
                        minimum: 1
                        format: int32
                        description: The number of machines with this version.
                    required:
                      - version
                      - replicas
          required:
            - spec
          description: A Kubernetes control plane on Cluster API machines.
