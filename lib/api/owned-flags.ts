/** Flags that `extraArgs` can't set. */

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

/** On an etcd machine, Quorate itself sets the member's identity, how it finds its cluster, and mutual TLS. */
export const ETCD_OWNED_FLAGS: readonly string[] = [
  'name',
  'data-dir',
  'listen-client-urls',
  'listen-peer-urls',
  'advertise-client-urls',
  'initial-advertise-peer-urls',
  'initial-cluster',
  'initial-cluster-state',
  'initial-cluster-token',
  'cert-file',
  'key-file',
  'trusted-ca-file',
  'client-cert-auth',
  'peer-cert-file',
  'peer-key-file',
  'peer-trusted-ca-file',
  'peer-client-cert-auth',
  'pre-vote',
  // Quorate sets none of the following flags, but each would override some of those above.
  'config-file',
  'force-new-cluster',
  'auto-tls',
  'peer-auto-tls',
  'discovery',
  'discovery-srv',
  'discovery-token',
  'discovery-endpoints',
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
