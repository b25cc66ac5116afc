# A cluster with external etcd on AWS. See docs/how-to/first-cluster/aws.md.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  clusterNetwork:
    pods:
      cidrBlocks:
        - ${POD_CIDR:=192.168.0.0/16}
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AWSCluster
    name: '${CLUSTER_NAME}'
  controlPlaneRef:
    apiGroup: quorate.cluster.x-k8s.io
    kind: ControlPlane
    name: '${CLUSTER_NAME}'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: '${CLUSTER_NAME}-etcd'
spec:
  template:
    spec:
      instanceType: ${AWS_ETCD_MACHINE_TYPE:=m6i.large}
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      sshKeyName: '${AWS_SSH_KEY_NAME}'
      nonRootVolumes:
        - deviceName: /dev/sdf
          size: ${ETCD_DISK_GIB:=20}
          type: gp3
          encrypted: true
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: '${CLUSTER_NAME}-control-plane'
spec:
  template:
    spec:
      instanceType: ${AWS_CONTROL_PLANE_MACHINE_TYPE:=t3.large}
      iamInstanceProfile: control-plane.cluster-api-provider-aws.sigs.k8s.io
      sshKeyName: '${AWS_SSH_KEY_NAME}'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: '${CLUSTER_NAME}-worker'
spec:
  template:
    spec:
      instanceType: ${AWS_NODE_MACHINE_TYPE:=t3.large}
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      sshKeyName: '${AWS_SSH_KEY_NAME}'
---
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: EtcdCluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  clusterName: '${CLUSTER_NAME}'
  replicas: ${ETCD_MACHINE_COUNT:=3}
  version: ${ETCD_VERSION}
  # etcd's machines are replaced without replacing API servers, and Quorate needs no route to them.
  endpointMode: Stable
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: '${CLUSTER_NAME}-etcd'
  extraArgs:
    # This port serves only /metrics and the health checks, and asks for no certificate.
    - name: listen-metrics-urls
      value: '${ETCD_METRICS_URL:=http://127.0.0.1:2381}'
  bootstrap:
    install:
      sha256: '${ETCD_SHA256}'
    bootCommands:
      # Device names can change between boots, so this formats the one blank disk. It fails if there are none or several.
      - >-
        blkid -L etcd || mkfs.ext4 -L etcd
        "$(for disk in $(lsblk -dnp -o NAME -e 2,7,11); do blkid -p "$disk" >/dev/null || echo "$disk"; done)"
    mounts:
      - [LABEL=etcd, /var/lib/etcd]
---
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: ControlPlane
metadata:
  name: '${CLUSTER_NAME}'
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: ${KUBERNETES_VERSION}
  etcdClusterRef:
    name: '${CLUSTER_NAME}'
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: '${CLUSTER_NAME}-control-plane'
  kubeadmConfigSpec:
    initConfiguration:
      nodeRegistration:
        name: '{{ ds.meta_data.local_hostname }}'
        kubeletExtraArgs:
          - name: cloud-provider
            value: external
    joinConfiguration:
      nodeRegistration:
        name: '{{ ds.meta_data.local_hostname }}'
        kubeletExtraArgs:
          - name: cloud-provider
            value: external
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: '${CLUSTER_NAME}-worker'
spec:
  clusterName: '${CLUSTER_NAME}'
  replicas: ${WORKER_MACHINE_COUNT}
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: '${CLUSTER_NAME}-worker'
  template:
    metadata:
      labels:
        cluster.x-k8s.io/deployment-name: '${CLUSTER_NAME}-worker'
    spec:
      clusterName: '${CLUSTER_NAME}'
      version: ${KUBERNETES_VERSION}
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: '${CLUSTER_NAME}-worker'
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: '${CLUSTER_NAME}-worker'
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: '${CLUSTER_NAME}-worker'
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: '{{ ds.meta_data.local_hostname }}'
          kubeletExtraArgs:
            - name: cloud-provider
              value: external
---
# This comes last, so that no etcd machine is created before the ControlPlane, whose version chooses its image.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  region: ${AWS_REGION}
  sshKeyName: '${AWS_SSH_KEY_NAME}'
  controlPlaneLoadBalancer:
    loadBalancerType: nlb
  network:
    # Without these, the provider creates a VPC for the cluster.
    vpc:
      id: ${AWS_VPC_ID:=""}
    subnets: ${AWS_SUBNETS:=[]}
    # Every machine is in the node group, and etcd machines are not in the control plane's.
    additionalNodeIngressRules:
      - description: etcd clients, peers and metrics
        protocol: tcp
        fromPort: 2379
        toPort: 2381
        sourceSecurityGroupRoles: [node]
      # By default these two rules let nobody in.
      - description: etcd for Quorate
        protocol: tcp
        fromPort: 2379
        toPort: 2379
        cidrBlocks:
          - ${MANAGEMENT_CIDR:=127.0.0.1/32}
      - description: ssh
        protocol: tcp
        fromPort: 22
        toPort: 22
        cidrBlocks:
          - ${MANAGEMENT_CIDR:=127.0.0.1/32}
