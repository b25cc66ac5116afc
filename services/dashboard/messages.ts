import type { BackupView } from '../../functions/view/backups.ts';
import type { ApiServerView, ClusterView, MemberView, OwnerView } from '../../functions/view/cluster-view.ts';
import type { StepView } from '../../functions/view/timeline.ts';
import type { FailedStep } from '../../lib/queue/failed-steps.ts';
import type { QueueProblem } from '../../lib/queue/observations.ts';

/** The messages that the page receives. Each has a `pulse`. The other fields are present only when they have changed. */

export interface Message {
  pulse: Pulse;
  /** The rows that are new or have changed. A stream's first message has every row. */
  rows?: Row[];
  /** The keys of the rows that are gone. */
  gone?: string[];
  /** `null` if there is no such cluster. */
  view?: ClusterView | null;
  /** When a worker last observed the cluster. */
  observedAt?: number;
  timeline?: Timeline;
  failures?: Failure[];
  backups?: Backups;
}

/** A heartbeat, which also says whether the data is up to date. */
export interface Pulse {
  now: number;
  /** Whoever reads this stream may retry steps and change the queues. */
  mayAct: boolean;
  /** Every kind has been listed at least once. */
  loaded: boolean;
  /** A watch is failing, so what is shown may be out of date. */
  stale?: { since: number; error: string };
  queue?: QueueProblem;
}

export interface Row extends Pick<
  ClusterView,
  'namespace' | 'name' | 'state' | 'rank' | 'summary' | 'also' | 'mode' | 'quorum' | 'lastBackup'
> {
  key: string;
  reason?: string;
  since?: string;
  controlPlane?: Pick<OwnerView, 'ready' | 'desired'>;
  apiServers: Pick<ApiServerView, 'version'>[];
  members: Pick<MemberView, 'role' | 'healthy' | 'version'>[];
}

export interface Backups {
  /** Newest first. */
  items: BackupView[];
  loaded: boolean;
  error?: string;
}

export interface Timeline {
  steps: StepView[];
  loaded: boolean;
  error?: string;
}

/** A job of the failed-steps queue. */
export interface Failure extends FailedStep {
  id: string;
  at: string;
}
