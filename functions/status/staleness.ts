import { timestamp } from '../../lib/kube/objects.ts';
import type { QueueProblem } from '../../lib/queue/observations.ts';

/** The type of the condition that the watcher adds. A worker's status has no such condition, so its next write drops it. */
export const STALE = 'Stale';

/** Why a cluster's status may no longer be true. */
export interface Staleness {
  reason: string;
  message: string;
  /** Status is no newer than this. */
  since: string;
}

const CAUSES: Record<QueueProblem | 'other', [reason: string, cause: string]> = {
  unreachable: ['RedisUnreachable', "Redis can't be reached."],
  paused: ['QueuePaused', 'The clusters queue is paused. Resume it under Queues in the dashboard.'],
  'probes-paused': ['ProbesPaused', 'The probes queue is paused. Resume it under Queues in the dashboard.'],
  'no-workers': ['NoWorkers', 'No Quorate worker is connected to Redis.'],
  other: ['ProbeOverdue', 'Workers are behind with their queue, or fail to read the cluster.'],
};

/** `error` is that of the last attempt to observe the cluster. */
export function stalenessOf(observedAt: number, problem: QueueProblem | undefined, error?: string): Staleness {
  const [reason, cause] = CAUSES[problem ?? 'other'];
  const since = timestamp(observedAt);
  const detail = problem === undefined && error !== undefined ? ` The last attempt failed: ${error}` : '';
  return { reason, since, message: `The cluster's health has not been checked since ${since}. ${cause}${detail}` };
}
