# A cluster with external etcd on Cluster API's Docker provider. See docs/how-to/first-cluster/docker.md.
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
    kind: DevCluster
    name: '${CLUSTER_NAME}'
  controlPlaneRef:
    apiGroup: quorate.cluster.x-k8s.io
    kind: ControlPlane
    name: '${CLUSTER_NAME}'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  name: '${CLUSTER_NAME}'
spec:
  template:
    spec:
      backend:
        docker: {}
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
        kind: DevMachineTemplate
        name: '${CLUSTER_NAME}'
  extraArgs:
    # This port serves only /metrics and the health checks, and asks for no certificate.
    - name: listen-metrics-urls
      value: '${ETCD_METRICS_URL:=http://127.0.0.1:2381}'
  bootstrap:
    install:
      sha256: '${ETCD_SHA256}'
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
        kind: DevMachineTemplate
        name: '${CLUSTER_NAME}'
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        # With Docker Desktop, the API is reached through a port on the host's loopback.
        certSANs: [127.0.0.1]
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
        kind: DevMachineTemplate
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
      # The provider adds the kubelet's settings for a container.
      format: cloud-config
---
# This comes last, so that no etcd machine is created before the ControlPlane, whose version chooses its image.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevCluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  backend:
    docker: {}
