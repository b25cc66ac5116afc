# Cluster API's own KubeadmControlPlane with stacked etcd, and an EtcdMaintenance that looks after that etcd. For a
# cluster that runs already, the last object is all that you need. backups.yaml shows how to create its two Secrets.
# In the sandbox it needs the real controllers: sandbox up --cluster-api DIR.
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
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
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
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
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
---
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: EtcdMaintenance
metadata:
  name: demo
spec:
  clusterName: demo
  backup:
    schedule: 0 */6 * * *
    keep: 28
    storage:
      s3:
        endpoint: http://127.0.0.1:9000
        bucket: backups
        credentialsSecretRef:
          name: backup-storage
      encryptionSecretRef:
        name: backup-key
