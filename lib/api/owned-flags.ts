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

/** The flag that a name in `extraArgs` is meant to set. Kubernetes' programs read `_` in a flag's name as `-`. */
export function flagName(name: string): string {
  return name
    .replace(/^[\s-]+|=.*$/gs, '')
    .trim()
    .replaceAll('_', '-')
    .toLowerCase();
}

/** etcd reads each of its flags from the environment too. */
export const etcdVariable = (flag: string): string => `ETCD_${flag.replaceAll('-', '_').toUpperCase()}`;
