# Three control-plane machines, each with its own etcd member, for: sandbox up --machines real.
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
kind: ControlPlane
metadata:
  name: demo
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo
  kubeadmConfigSpec:
    clusterConfiguration:
      etcd:
        local:
          # The sandbox has Debian's etcd, and not the version that kubeadm would choose.
          imageTag: 3.5.16-0
