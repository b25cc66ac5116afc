import { HISTOGRAMS, type FigureName, type HistogramName } from '../../lib/etcd/performance.ts';
import type { Reading } from './member-readings.ts';

interface Family {
  name: string;
  type: 'gauge' | 'counter' | 'histogram';
  help: string;
  linesOf(reading: Reading, labels: string): string;
}

function figure(name: string, type: Family['type'], source: FigureName, help: string): Family {
  const linesOf: Family['linesOf'] = ({ performance }, labels) =>
    performance?.[source] === undefined ? '' : `${name}{${labels}} ${performance[source]}\n`;
  return { name, type, help, linesOf };
}

function histogram(name: string, source: HistogramName, help: string): Family {
  const linesOf: Family['linesOf'] = ({ performance }, labels) => {
    if (!performance?.[source]) return '';
    const { counts, sum } = performance[source];
    const buckets = HISTOGRAMS[source].bounds.map((le, at) => `${name}_bucket{le="${le}",${labels}} ${counts[at]}\n`);
    return `${buckets.join('')}${name}_sum{${labels}} ${sum}\n${name}_count{${labels}} ${counts.at(-1)}\n`;
  };
  return { name, type: 'histogram', help, linesOf };
}

const UP = 'quorate_etcd_member_metrics_up';

/**
 * These are etcd's own totals, and not sums that this worker keeps. So a member's restart looks like any counter's reset,
 * and the next worker to own a cluster goes on from the same numbers.
 */
const FAMILIES: Family[] = [
  {
    name: UP,
    type: 'gauge',
    help: "1 if the member's metrics could be read.",
    linesOf: ({ performance }, labels) => `${UP}{${labels}} ${performance ? 1 : 0}\n`,
  },
  histogram('quorate_etcd_member_wal_fsync_duration_seconds', 'walFsync', 'How long a sync of its log took.'),
  histogram('quorate_etcd_member_backend_commit_duration_seconds', 'backendCommit', 'How long a database commit took.'),
  histogram('quorate_etcd_member_peer_round_trip_seconds', 'peerRoundTrip', 'Round trips to all of its peers.'),
  figure('quorate_etcd_member_leader_changes_total', 'counter', 'leaderChanges', 'New leaders that it has seen.'),
  figure('quorate_etcd_member_is_leader', 'gauge', 'isLeader', '1 if it is the leader.'),
  figure('quorate_etcd_member_database_bytes', 'gauge', 'sizeBytes', 'The size of its database.'),
  figure('quorate_etcd_member_database_used_bytes', 'gauge', 'usedBytes', 'How much of its database is in use.'),
];

const MEMBERS_PER_PIECE = 32;

/** Prometheus's text format, in small pieces. For 500 clusters it is 8 MB, and prom-client would build it all at once. */
export function* renderMembers(readings: Reading[]): Iterable<string> {
  const members = readings.map((reading) => [reading, formatLabels(reading.labels)] as const);
  for (const family of FAMILIES) {
    yield `\n# HELP ${family.name} ${family.help}\n# TYPE ${family.name} ${family.type}\n`;
    for (let start = 0; start < members.length; start += MEMBERS_PER_PIECE) {
      const some = members.slice(start, start + MEMBERS_PER_PIECE);
      yield some.map(([reading, labels]) => family.linesOf(reading, labels)).join('');
    }
  }
}

const formatLabels = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map(([name, value]) => `${name}="${value.replaceAll(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`)
    .join();
