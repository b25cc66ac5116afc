# Three API servers on a managed three-member etcd cluster, which they reach through stable endpoints.
# Its etcd is for the sandbox's default machines: real kubeadm refuses 3.4.
# Set the EtcdCluster's version to 3.4.16 and apply again: every member is replaced, and no API server is.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: LocalCluster
    name: demo
  controlPlaneRef:
    apiGroup: quorate.cluster.x-k8s.io
    kind: ControlPlane
    name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalCluster
metadata:
  name: demo
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: demo
spec:
  template:
    spec: {}
---
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: EtcdCluster
metadata:
  name: demo
spec:
  clusterName: demo
  replicas: 3
  version: 3.4.15
  endpointMode: Stable
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo
---
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: ControlPlane
metadata:
  name: demo
spec:
  replicas: 3
  version: v1.33.4
  etcdClusterRef:
    name: demo
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo
