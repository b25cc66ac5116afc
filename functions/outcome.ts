/** What one pass over a cluster came to, which tells the queue when to bring the cluster back. */
export type Outcome =
  /** Quorate has no object for this key. */
  | { kind: 'gone' }
  /** Something changed, so there may be more to do at once. */
  | { kind: 'stepped'; step: string }
  /** Without `afterMs`, only an event or the next probe can bring news. */
  | { kind: 'waiting'; afterMs?: number }
  /** `error` is one line, with no secret in it. */
  | { kind: 'failed'; step: string; error: string };
