# A cluster with external etcd on vSphere. See docs/how-to/first-cluster/vsphere.md.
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
    kind: VSphereCluster
    name: '${CLUSTER_NAME}'
  controlPlaneRef:
    apiGroup: quorate.cluster.x-k8s.io
    kind: ControlPlane
    name: '${CLUSTER_NAME}'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: '${CLUSTER_NAME}-etcd'
spec:
  template:
    spec:
      template: '${VSPHERE_TEMPLATE}'
      datacenter: '${VSPHERE_DATACENTER}'
      resourcePool: '${VSPHERE_RESOURCE_POOL}'
      folder: '${VSPHERE_FOLDER}'
      datastore: '${VSPHERE_DATASTORE}'
      network:
        devices:
          - networkName: '${VSPHERE_NETWORK}'
            dhcp4: true
      numCPUs: 2
      memoryMiB: 4096
      dataDisks:
        - name: etcd
          sizeGiB: ${ETCD_DISK_GIB:=20}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: '${CLUSTER_NAME}'
spec:
  template:
    spec:
      template: '${VSPHERE_TEMPLATE}'
      datacenter: '${VSPHERE_DATACENTER}'
      resourcePool: '${VSPHERE_RESOURCE_POOL}'
      folder: '${VSPHERE_FOLDER}'
      datastore: '${VSPHERE_DATASTORE}'
      network:
        devices:
          - networkName: '${VSPHERE_NETWORK}'
            dhcp4: true
      numCPUs: 2
      memoryMiB: 4096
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
        kind: VSphereMachineTemplate
        name: '${CLUSTER_NAME}-etcd'
  extraArgs:
    # This port serves only /metrics and the health checks, and asks for no certificate.
    - name: listen-metrics-urls
      value: '${ETCD_METRICS_URL:=http://127.0.0.1:2381}'
  bootstrap:
    install:
      sha256: '${ETCD_SHA256}'
    users:
      - name: ops
        sudo: ALL=(ALL) NOPASSWD:ALL
        sshAuthorizedKeys:
          - '${VSPHERE_SSH_AUTHORIZED_KEY}'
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
        kind: VSphereMachineTemplate
        name: '${CLUSTER_NAME}'
  kubeadmConfigSpec:
    users:
      - name: ops
        sudo: ALL=(ALL) NOPASSWD:ALL
        sshAuthorizedKeys:
          - '${VSPHERE_SSH_AUTHORIZED_KEY}'
    initConfiguration:
      nodeRegistration:
        name: '{{ local_hostname }}'
        kubeletExtraArgs:
          - name: cloud-provider
            value: external
    joinConfiguration:
      nodeRegistration:
        name: '{{ local_hostname }}'
        kubeletExtraArgs:
          - name: cloud-provider
            value: external
    clusterConfiguration:
      apiServer:
        # kube-vip talks to the API server on its own machine.
        certSANs: [127.0.0.1]
    files:
      # vSphere has no load balancer, so kube-vip keeps the API's address on one of the control-plane machines.
      - path: /etc/kubernetes/manifests/kube-vip.yaml
        content: |
          apiVersion: v1
          kind: Pod
          metadata: { name: kube-vip, namespace: kube-system }
          spec:
            hostNetwork: true
            containers:
              - name: kube-vip
                image: ${KUBE_VIP_IMAGE:=ghcr.io/kube-vip/kube-vip:v1.2.3}
                args: [manager, --controlplane, --arp, --leaderElection, '--address=${CONTROL_PLANE_ENDPOINT_IP}']
                env: [{ name: kubernetes_addr, value: 'https://127.0.0.1:6443' }]
                securityContext: { capabilities: { add: [NET_ADMIN, NET_RAW] } }
                volumeMounts: [{ name: kubeconfig, mountPath: /etc/kubernetes/admin.conf }]
            volumes:
              - { name: kubeconfig, hostPath: { type: File, path: /etc/kubernetes/admin.conf } }
    preKubeadmCommands:
      # On the first machine, admin.conf gets its rights only after kubeadm has reached the API at kube-vip's address.
      - test ! -e /run/kubeadm/kubeadm.yaml || sed -i '/hostPath/s/admin.conf/super-admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml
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
        kind: VSphereMachineTemplate
        name: '${CLUSTER_NAME}'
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
      users:
        - name: ops
          sudo: ALL=(ALL) NOPASSWD:ALL
          sshAuthorizedKeys:
            - '${VSPHERE_SSH_AUTHORIZED_KEY}'
      joinConfiguration:
        nodeRegistration:
          name: '{{ local_hostname }}'
          kubeletExtraArgs:
            - name: cloud-provider
              value: external
---
# This comes last, so that no etcd Machine is created before the ControlPlane, whose version it takes.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereCluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  server: '${VSPHERE_SERVER}'
  thumbprint: '${VSPHERE_TLS_THUMBPRINT}'
  controlPlaneEndpoint:
    host: ${CONTROL_PLANE_ENDPOINT_IP}
    port: 6443
  # With its NodeAntiAffinity feature on, the provider would otherwise make no VM for Quorate's Machines.
  disableClusterModule: true
