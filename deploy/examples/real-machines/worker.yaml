# One worker node for the Cluster of any example in this folder.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: demo-worker
spec:
  clusterName: demo
  version: v1.33.4
  bootstrap:
    configRef:
      apiGroup: bootstrap.cluster.x-k8s.io
      kind: KubeadmConfig
      name: demo-worker
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: LocalMachine
    name: demo-worker
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata:
  name: demo-worker
spec:
  joinConfiguration:
    nodeRegistration:
      name: '{{ ds.meta_data.local_hostname }}'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachine
metadata:
  name: demo-worker
spec:
  distribution: kubeadm
