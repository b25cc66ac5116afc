# Backups for the cluster in external-etcd.yaml. Apply this after it. The sandbox puts its own storage in place of this
# endpoint, and creates both Secrets. Anywhere else, name a bucket of your own, and create them:
#   kubectl create secret generic backup-storage --from-literal=accessKeyID=... --from-literal=secretAccessKey=...
#   openssl rand -hex 32 > backup.key    # keep a copy outside the management cluster
#   kubectl create secret generic backup-key --from-file=key=backup.key
# Its etcd is for the sandbox's default machines: real kubeadm refuses 3.4. See the folder real-machines.
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: EtcdCluster
metadata:
  name: demo
spec:
  clusterName: demo
  replicas: 3
  version: 3.4.15
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo
  # With stacked etcd, this goes under spec.stackedEtcd of the ControlPlane.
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
---
# One backup, now. Retention leaves it alone.
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: EtcdBackup
metadata:
  name: demo-first
spec:
  clusterName: demo
