/**
 * How far a cluster's changes have been copied. It is kept in Redis, because it changes twice a minute. The bucket has
 * the same facts, so a flush loses nothing. Times are epoch milliseconds.
 */
export interface ChangeProgress {
  /** When the log was first asked for, as far as Redis remembers. */
  since: number;
  /** `run` is the time at which the run began. */
  copied?: { run: number; until: number; revision: number };
  /** Why the last job failed. */
  error?: string;
}
