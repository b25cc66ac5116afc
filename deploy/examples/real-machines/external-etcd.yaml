# Three API servers on a managed three-member etcd cluster, for: sandbox up --machines real.
# kubeadm 1.33 takes Debian's etcd 3.5.16. To create a cluster at 1.34, it wants 3.5.24 or later.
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
  version: 3.5.16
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
