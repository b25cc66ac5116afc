import type { IEvent, IWatchRequest, IWatchResponse } from 'etcd3';
import { HistoryLost, type Change, type Revision } from './api.ts';

const ALL_KEYS = { key: Buffer.from([0]), range_end: Buffer.from([0]) };

/**
 * The watch starts one revision early, because older etcds accept a watch from the very revision that they have
 * compacted, and leave out its deletions. `fragment` keeps each response small, however far back the watch starts.
 */
export const watchRequest = (after: number): IWatchRequest => ({
  create_request: { ...ALL_KEYS, start_revision: after, fragment: true },
});

/** Groups a watch's events into whole revisions. Every revision changes a key, so a number that is skipped is a loss. */
export async function* revisionsIn(responses: AsyncIterable<IWatchResponse>, after: number): AsyncIterable<Revision> {
  let next: Revision = { revision: after + 1, changes: [] };
  const finish = (): Revision => {
    const finished = next;
    next = { revision: finished.revision + 1, changes: [] };
    return finished;
  };
  for await (const { events, fragment, canceled, cancel_reason, compact_revision } of responses) {
    if (compact_revision !== '0')
      throw new HistoryLost(`etcd compacted revisions ${next.revision} to ${compact_revision} before they were read`);
    if (canceled) throw new Error(`etcd ended the watch: ${cancel_reason}`);
    for (const event of events) {
      const revision = Number(event.kv.mod_revision);
      if (revision <= after) continue;
      if (revision > next.revision && next.changes.length > 0) yield finish();
      if (revision !== next.revision)
        throw new HistoryLost(`etcd sent revision ${revision} in place of ${next.revision}`);
      next.changes.push(changeOf(event));
    }
    if (!fragment && next.changes.length > 0) yield finish();
  }
  throw new Error('etcd ended the watch');
}

function changeOf({ type, kv: { key, value, lease } }: IEvent): Change {
  if (type === 'Delete') return { key };
  return lease === '0' ? { key, value } : { key, value, lease };
}
