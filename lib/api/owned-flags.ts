/** Flags that a ControlPlane's `extraArgs` can't set. An EtcdCluster's are in `cloud-config/etcd-flags.ts`. */

/** Quorate must know which members each API server uses, or it could remove one that is still needed. */
export const API_SERVER_OWNED_FLAGS: readonly string[] = [
  'etcd-servers',
  'etcd-cafile',
  'etcd-certfile',
  'etcd-keyfile',
];

/** kubeadm gives each stacked member its own value for these, and Quorate finds members by them. */
export const STACKED_ETCD_OWNED_FLAGS: readonly string[] = [
  'advertise-client-urls',
  'initial-advertise-peer-urls',
  'initial-cluster',
  'initial-cluster-state',
  'force-new-cluster',
  'config-file',
];
