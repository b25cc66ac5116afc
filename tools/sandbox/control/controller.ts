import { explain } from '../../../lib/process/errors.ts';
import { hasReason } from '../../../lib/kube/api.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import type { Logger } from '../../../lib/process/log.ts';
import type { Changes, Store } from './store.ts';

/** A reconcile asks to run again only when it waits for something that no watch reports. */
export type Outcome = { againInMs: number } | undefined;

interface ControllerContext {
  changes: Changes;
  log: Logger;
  signal: AbortSignal;
}

interface QueueEntry {
  running: boolean;
  stale: boolean;
  failures: number;
  timer?: NodeJS.Timeout;
}

const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 2000;

/**
 * Reconciles each object of a kind, never twice at once, whenever anything in its namespace changes. That is cheap,
 * because a reconcile reads from memory and writes only what differs, and no dependency can be forgotten.
 */
export function runController<T extends KubeObject>(
  { changes, log, signal }: ControllerContext,
  store: Store<T>,
  reconcile: (object: T) => Promise<Outcome>,
): void {
  const queue = new Map<string | undefined, QueueEntry>();

  const attempt = async (object: T, entry: QueueEntry): Promise<Outcome> => {
    try {
      const outcome = await reconcile(object);
      entry.failures = 0;
      return outcome;
    } catch (error) {
      const level = hasReason(error, 'Conflict') || hasReason(error, 'NotFound') ? 'debug' : 'warn';
      const { namespace, name } = object.metadata;
      log[level]({ kind: object.kind, object: `${namespace}/${name}`, error: explain(error) }, 'reconcile failed');
      return { againInMs: Math.min(FIRST_RETRY_MS * 2 ** entry.failures++, LAST_RETRY_MS) };
    }
  };

  const work = async ({ metadata }: T, entry: QueueEntry): Promise<void> => {
    while (entry.stale && !signal.aborted) {
      entry.stale = false;
      clearTimeout(entry.timer);
      const object = store.get(metadata.namespace, metadata.name);
      if (!object || object.metadata.uid !== metadata.uid) {
        queue.delete(metadata.uid);
        break;
      }
      const outcome = await attempt(object, entry);
      if (outcome) entry.timer = setTimeout(() => enqueue(object), outcome.againInMs);
    }
    entry.running = false;
  };

  const enqueue = (object: T): void => {
    const entry = queue.get(object.metadata.uid) ?? { running: false, stale: false, failures: 0 };
    queue.set(object.metadata.uid, entry);
    entry.stale = true;
    if (entry.running) return;
    entry.running = true;
    setImmediate(() => void work(object, entry));
  };

  store.on('gone', enqueue);
  changes.on('change', (namespace) => store.list(namespace).forEach(enqueue));
  store.list().forEach(enqueue);
}
