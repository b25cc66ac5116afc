import type { MemberId } from './api.ts';

/** Takes the few figures that Quorate passes on from a member's `/metrics`, which has well over a thousand. */

/**
 * etcd's names, and which of its buckets are kept. Both bounds around each alert's threshold are among them, so a
 * quantile near the threshold is the same as one from all the buckets.
 */
export const HISTOGRAMS = {
  walFsync: {
    source: 'etcd_disk_wal_fsync_duration_seconds',
    bounds: ['0.002', '0.008', '0.032', '0.256', '0.512', '2.048', '+Inf'],
  },
  backendCommit: {
    source: 'etcd_disk_backend_commit_duration_seconds',
    bounds: ['0.002', '0.008', '0.032', '0.128', '0.256', '2.048', '+Inf'],
  },
  peerRoundTrip: {
    source: 'etcd_network_peer_round_trip_time_seconds',
    bounds: ['0.0016', '0.0064', '0.0256', '0.1024', '0.2048', '1.6384', '+Inf'],
  },
};

const FIGURES = {
  leaderChanges: 'etcd_server_leader_changes_seen_total',
  isLeader: 'etcd_server_is_leader',
  sizeBytes: 'etcd_mvcc_db_total_size_in_bytes',
  usedBytes: 'etcd_mvcc_db_total_size_in_use_in_bytes',
};

export type HistogramName = keyof typeof HISTOGRAMS;
export type FigureName = keyof typeof FIGURES;

export interface Distribution {
  /** One cumulative count for each of the histogram's `bounds`. */
  counts: number[];
  sum: number;
}

/** It holds only numbers, because a substring would keep the whole text in memory. What etcd doesn't report is absent. */
export type Performance = Partial<Record<HistogramName, Distribution> & Record<FigureName, number>>;

export function parsePerformance(metrics: string, member: MemberId): Performance {
  // A port-forward, or an address that is used again, may lead to another member than it did when it was probed.
  if (!metrics.includes(`\netcd_server_id{server_id="${member}"} `))
    throw new Error(`/metrics is not that of the member ${member}`);
  return Object.fromEntries<Distribution | number | undefined>([
    ...Object.entries(FIGURES).map(([name, source]) => [name, total(linesOf(metrics, `${source} `))] as const),
    ...Object.entries(HISTOGRAMS).map(([name, histogram]) => [name, distributionIn(metrics, histogram)] as const),
  ]);
}

/** The histograms of a member's peers are added up. etcd keeps that of a removed peer, so the sums never fall. */
function distributionIn(metrics: string, { source, bounds }: typeof HISTOGRAMS.walFsync): Distribution | undefined {
  const lines = linesOf(metrics, `${source}_`);
  const sum = total(lines.filter((line) => line.startsWith(`${source}_sum`)));
  const counts = bounds.flatMap((bound) => total(lines.filter((line) => line.includes(`le="${bound}"`))) ?? []);
  return sum === undefined || counts.length < bounds.length ? undefined : { counts, sum };
}

/** The lines of one metric follow each other, so the rest of the text is never split. */
function linesOf(metrics: string, prefix: string): string[] {
  const lines: string[] = [];
  const wanted = `\n${prefix}`;
  for (let start = metrics.indexOf(wanted); start >= 0 && metrics.startsWith(wanted, start);) {
    const end = metrics.indexOf('\n', start + 1);
    if (end >= 0) lines.push(metrics.slice(start + 1, end));
    start = end;
  }
  return lines;
}

function total(lines: string[]): number | undefined {
  const sum = lines.reduce((soFar, line) => soFar + Number(line.slice(line.lastIndexOf(' '))), 0);
  return lines.length > 0 && Number.isFinite(sum) ? sum : undefined;
}
