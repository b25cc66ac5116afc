import semver from 'semver';

interface Flag {
  name: string;
  value: string;
}

/**
 * These are kubeadm's defaults (a corruption check at start, and the watch progress interval), plus a periodic check,
 * because only that raises the CORRUPT alarm. Comparing compaction hashes is nearly free, but before 3.5.10 a restart
 * during a compaction raised a false alarm. Older releases therefore hash the whole database, every 6 hours.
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

/** Put these before `extraArgs`: when a flag or a feature gate is given twice, etcd uses the later value. */
export function defaultFlags(version: string, extraArgs: Flag[]): Flag[] {
  const release = semver.coerce(version) ?? version;
  return DEFAULT_FLAGS.filter(([versions]) => semver.satisfies(release, versions))
    .map(([, name, value]) => ({ name, value }))
    .filter(({ name, value }) => extraArgs.every((arg) => arg.name !== OLDER_SPELLINGS[`${name}=${value}`]));
}
