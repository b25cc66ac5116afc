import { explain } from '../../../lib/process/errors.ts';
import { hasReason } from '../../../lib/kube/api.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import type { Logger } from '../../../lib/process/log.ts';
import type { Changes, Store } from './store.ts';

/** A reconcile asks to run again only when it waits for something that no watch reports. */
export type Outcome = { againInMs: number } | undefined;

interface Surroundings {
  changes: Changes;
  log: Logger;
  signal: AbortSignal;
}

interface Turn {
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
  { changes, log, signal }: Surroundings,
  store: Store<T>,
  reconcile: (object: T) => Promise<Outcome>,
): void {
  const turns = new Map<string | undefined, Turn>();

  const attempt = async (object: T, turn: Turn): Promise<Outcome> => {
    try {
      const outcome = await reconcile(object);
      turn.failures = 0;
      return outcome;
    } catch (error) {
      const level = hasReason(error, 'Conflict') || hasReason(error, 'NotFound') ? 'debug' : 'warn';
      const { namespace, name } = object.metadata;
      log[level]({ kind: object.kind, object: `${namespace}/${name}`, error: explain(error) }, 'reconcile failed');
      return { againInMs: Math.min(FIRST_RETRY_MS * 2 ** turn.failures++, LAST_RETRY_MS) };
    }
  };

  const work = async ({ metadata }: T, turn: Turn): Promise<void> => {
    while (turn.stale && !signal.aborted) {
      turn.stale = false;
      clearTimeout(turn.timer);
      const object = store.get(metadata.namespace, metadata.name);
      if (!object || object.metadata.uid !== metadata.uid) {
        turns.delete(metadata.uid);
        break;
      }
      const outcome = await attempt(object, turn);
      if (outcome) turn.timer = setTimeout(() => wake(object), outcome.againInMs);
    }
    turn.running = false;
  };

  const wake = (object: T): void => {
    const turn = turns.get(object.metadata.uid) ?? { running: false, stale: false, failures: 0 };
    turns.set(object.metadata.uid, turn);
    turn.stale = true;
    if (turn.running) return;
    turn.running = true;
    setImmediate(() => void work(object, turn));
  };

  store.on('gone', wake);
  changes.on('change', (namespace) => store.list(namespace).forEach(wake));
  store.list().forEach(wake);
}
