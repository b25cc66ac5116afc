import { parse } from 'yaml';

/** One cluster, as it is written for Cluster API with etcdadm-controller. Each call gives new objects. */

export const oldCluster = () =>
  parse(`
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: { name: shop, namespace: prod }
spec:
  controlPlaneRef: { apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, name: shop-cp }
  managedExternalEtcdRef: { apiVersion: etcdcluster.cluster.x-k8s.io/v1beta1, kind: EtcdadmCluster, name: store }
`);

export const oldControlPlane = () =>
  parse(`
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: { name: shop-cp, namespace: prod, labels: { team: sales } }
spec:
  replicas: 2
  version: v1.33.4
  machineTemplate:
    metadata: { labels: { tier: gold } }
    infrastructureRef: { apiVersion: infra.example/v1beta1, kind: BoxTemplate, name: large, namespace: prod }
    nodeDrainTimeout: 1h30m
    nodeVolumeDetachTimeout: 0s
    nodeDeletionTimeout: 1.5m
  rolloutAfter: '2030-01-01T00:00:00Z'
  rolloutStrategy: { rollingUpdate: { maxSurge: '0' } }
  remediationStrategy: { maxRetry: 4, retryPeriod: 2m, minHealthyPeriod: 2h }
  kubeadmConfigSpec:
    format: cloud-config
    clusterConfiguration:
      apiServer: { extraArgs: { v: '2', audit-log-path: '-' }, timeoutForControlPlane: 20m }
      controllerManager: { extraArgs: { profiling: 'false' } }
      scheduler: { extraArgs: { bind-address: '::' } }
      etcd: { external: { endpoints: ['https://placeholder:2379'], caFile: /pki/ca.crt } }
    initConfiguration:
      nodeRegistration: { taints: [], kubeletExtraArgs: { node-labels: '' } }
    joinConfiguration:
      discovery: { timeout: 5m }
      nodeRegistration: { kubeletExtraArgs: { max-pods: '50' } }
    files: [{ path: /etc/motd, content: "hello\\n", permissions: '0644' }]
`);

export const oldEtcd = () =>
  parse(`
apiVersion: etcdcluster.cluster.x-k8s.io/v1beta1
kind: EtcdadmCluster
metadata: { name: store, namespace: prod }
spec:
  replicas: 3
  infrastructureTemplate: { apiVersion: infra.example/v1beta1, kind: BoxTemplate, name: small }
  etcdadmConfigSpec:
    cloudInitConfig: { version: 3.5.21 }
    cipherSuites: ONE,TWO
    preEtcdadmCommands: [before]
    postEtcdadmCommands: [after]
    users: [{ name: ops }]
    ntp: { enabled: true }
`);
