/** The result of one reconcile, which tells the queue when to reconcile that cluster again. */
export type Outcome =
  /** Quorate has no object for this key. */
  | { kind: 'gone' }
  /** Something changed, so there may be more to do at once. */
  | { kind: 'stepped'; step: string }
  /** Without `afterMs`, only a watch event or the next periodic probe brings the cluster back. */
  | { kind: 'waiting'; afterMs?: number }
  /** `error` is one line, with no secret in it. */
  | { kind: 'failed'; step: string; error: string };
