import { setTimeout as sleep } from 'node:timers/promises';
import type { Selection } from './api.ts';
import { Watch } from './client-node.ts';
import type { KubeClient } from './client.ts';
import type { KubeObject } from './objects.ts';
import { collectionPath, type Resource } from './resources.ts';

export interface Follower<T> {
  /** Drops what `onList` does not need from an object, as each page of a list arrives. */
  trim?: (object: T) => T;
  /** Gets every object, at the start and again whenever events may have been missed. */
  onList(objects: T[]): void;
  onChange(object: T): void;
  onDelete(object: T): void;
  /** The watch goes on after an error, with back-off. */
  onError(error: unknown): void;
}

// The server ends each watch before client-node's 30 s inactivity timer would, so that timer means a dead connection.
const WATCH_SECONDS = 25;
const FIRST_RETRY_MS = 200;
const LAST_RETRY_MS = 3000;

/**
 * Lists and watches until `signal` aborts. `WatchCache` stores the result.
 *
 * client-node's informer can't do this job. It stops for good at the first error, and reports none for a connection that
 * has gone silent. It waits up to 30 s before it reopens a quiet watch that the server has ended. It also stores whole
 * objects, Secrets included, and gives a handler no access to an object's previous state.
 */
export async function follow<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  selection: Omit<Selection, 'keep'>,
  follower: Follower<T>,
  signal: AbortSignal,
): Promise<void> {
  let retryMs = FIRST_RETRY_MS;
  while (!signal.aborted) {
    try {
      const snapshot = await client.snapshot(resource, selection, follower.trim);
      follower.onList(snapshot.items);
      let version: string | undefined = snapshot.resourceVersion;
      while (version !== undefined && !signal.aborted) {
        version = await watchOnce(client, resource, selection, version, follower, signal);
        retryMs = FIRST_RETRY_MS;
        // A server that is shutting down ends each watch immediately, which would make this a busy loop.
        await sleep(50);
      }
    } catch (error) {
      if (signal.aborted) return;
      follower.onError(error);
      await sleep(retryMs, undefined, { signal }).catch(() => {});
      retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
    }
  }
}

/** Gives the resource version to continue from, or `undefined` if the server no longer has it. */
async function watchOnce<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  { namespace, ...selectors }: Omit<Selection, 'keep'>,
  from: string,
  follower: Follower<T>,
  signal: AbortSignal,
): Promise<string | undefined> {
  let version: string | undefined = from;
  const ended = Promise.withResolvers<unknown>();
  const onEvent = (type: string, object: T): void => {
    version = type === 'ERROR' ? undefined : object.metadata.resourceVersion;
    try {
      if (type === 'DELETED') follower.onDelete(object);
      else if (type === 'ADDED' || type === 'MODIFIED') follower.onChange(object);
    } catch (error) {
      // client-node would swallow the error and lose the event. Ending the watch leads to a new list instead.
      ended.resolve(error);
    }
  };
  const query = { ...selectors, resourceVersion: from, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
  const connection = await new Watch(client.config).watch(
    collectionPath(resource, namespace),
    query,
    onEvent,
    ended.resolve,
  );
  const stop = (): void => ended.resolve(undefined);
  signal.addEventListener('abort', stop);
  if (signal.aborted) stop();
  const error = await ended.promise;
  signal.removeEventListener('abort', stop);
  connection.abort();
  if (error) throw error;
  return version;
}
