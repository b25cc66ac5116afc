import semver from 'semver';

/** Flags that `extraArgs` can't set: a member's identity, how it finds its cluster, and mutual TLS. */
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
  // The script passes none of the rest, but each would undo some of the above.
  'config-file',
  'force-new-cluster',
  'auto-tls',
  'peer-auto-tls',
  'discovery',
  'discovery-srv',
  'discovery-token',
  'discovery-endpoints',
];

interface Flag {
  name: string;
  value: string;
}

/**
 * kubeadm's corruption check at start and its watch progress interval, and a check while etcd runs, as only that raises
 * the CORRUPT alarm. Comparing the hashes that compaction yields anyway costs next to nothing, but before 3.5.10 a restart
 * during a compaction raised a false alarm. Those releases hash the whole database instead, and so seldom.
 */
const DEFAULT_FLAGS: [versions: string, name: string, value: string][] = [
  ['<3.6', 'experimental-initial-corrupt-check', 'true'],
  ['<3.5.10', 'experimental-corrupt-check-time', '6h'],
  ['>=3.5.10 <3.6', 'experimental-compact-hash-check-enabled', 'true'],
  ['>=3.4.11 <3.6', 'experimental-watch-progress-notify-interval', '5s'],
  ['>=3.6', 'feature-gates', 'InitialCorruptCheck=true'],
  ['>=3.6', 'feature-gates', 'CompactHashCheck=true'],
  ['>=3.6', 'watch-progress-notify-interval', '5s'],
];

/** etcd 3.6 knows both spellings of these, and refuses to start with both. */
const OLDER_SPELLINGS: Record<string, string> = {
  'feature-gates=InitialCorruptCheck=true': 'experimental-initial-corrupt-check',
  'feature-gates=CompactHashCheck=true': 'experimental-compact-hash-check-enabled',
  'watch-progress-notify-interval=5s': 'experimental-watch-progress-notify-interval',
};

/** They go before `extraArgs`: of two values for one flag, or for one feature gate, etcd takes the later. */
export function defaultFlags(version: string, extraArgs: Flag[]): Flag[] {
  const release = semver.coerce(version) ?? version;
  return DEFAULT_FLAGS.filter(([versions]) => semver.satisfies(release, versions))
    .map(([, name, value]) => ({ name, value }))
    .filter(({ name, value }) => extraArgs.every((arg) => arg.name !== OLDER_SPELLINGS[`${name}=${value}`]));
}
