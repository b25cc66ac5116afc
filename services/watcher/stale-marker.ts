import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { isConflict } from '../../functions/effects/conflicts.ts';
import { STALE, stalenessOf } from '../../functions/status/staleness.ts';
import type { KubeApi, ObjectName } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import type { StatusCondition } from '../../lib/api/fields.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { Observations } from '../../lib/queue/observations.ts';
import type { ClusterIndex } from './cluster-index.ts';

const CHECK_MS = 2000;
// When workers stop, a whole fleet becomes overdue. The API server gets those writes a few at a time.
export const WRITES_PER_CHECK = 20;
const FIRST_BACK_OFF_MS = 60_000;

type WithConditions = KubeObject & { status?: { conditions?: StatusCondition[] } };

/** Adds the condition `Stale` to the objects of a cluster that workers have not observed in time. */
export class StaleMarker {
  readonly observations: Observations;
  readonly #failedSteps: FailedSteps;
  readonly #kube: KubeApi;
  readonly #index: ClusterIndex;
  readonly #log: Logger;
  #reported: string | undefined;
  /**
   * The marks that have been tried while their clusters stay overdue. One that is missing again was refused, or was dropped
   * by a worker that this watcher can't see at work, so it is repeated less and less often.
   */
  #tried = new Map<string, { key: string; times: number; nextAt: number }>();

  constructor(redis: Redis, kube: KubeApi, index: ClusterIndex, log: Logger) {
    this.observations = new Observations(redis);
    this.#failedSteps = new FailedSteps(redis);
    this.#kube = kube;
    this.#index = index;
    this.#log = log;
  }

  async run(signal: AbortSignal): Promise<void> {
    do await this.check();
    while (await sleep(CHECK_MS, true, { signal }).catch(() => false));
  }

  /** An object is written once when it becomes stale, and again only if the cause changes. */
  async check(now = Date.now()): Promise<void> {
    await this.observations.refresh(this.#index.keys(), now);
    const { overdue, problem } = this.observations;
    this.#tried = new Map([...this.#tried].filter(([, { key }]) => overdue.has(key)));
    if (overdue.size === 0) return;
    const due = this.#index.objectsWithStatus().flatMap((object) => {
      const since = overdue.get(object.key);
      if (since === undefined) return [];
      const { reason } = stalenessOf(since, problem);
      const id = [object.kind.resource.kind, object.namespace, object.name, reason].join();
      return object.staleReason === reason || now < (this.#tried.get(id)?.nextAt ?? 0) ? [] : { ...object, since, id };
    });
    const marking = due.slice(0, WRITES_PER_CHECK).map(async ({ key, kind, namespace, name, since, id }) => {
      const error = await this.#failedSteps.errorOf(key, 'observe').catch(() => undefined);
      try {
        await this.#mark(kind.resource, { namespace, name }, since, error);
      } catch (cause) {
        if (isConflict(cause)) return;
        this.#report(cause);
      }
      const { times = 0 } = this.#tried.get(id) ?? {};
      this.#tried.set(id, { key, times: times + 1, nextAt: now + FIRST_BACK_OFF_MS * 2 ** times });
    });
    await Promise.all(marking);
  }

  async #mark(resource: Resource<WithConditions>, name: ObjectName, observedAt: number, error?: string): Promise<void> {
    const object = await this.#kube.get(resource, name);
    const stored = object?.status?.conditions;
    if (!object || !stored) return;
    // A watcher that has just started may not know for how long the object has been stale already.
    const markedAt = Date.parse(stored.find(({ type }) => type === STALE)?.lastTransitionTime ?? '') || Infinity;
    const { since, ...why } = stalenessOf(Math.min(observedAt, markedAt), this.observations.problem, error);
    const { generation: observedGeneration, resourceVersion } = object.metadata;
    const condition = { type: STALE, status: 'True', ...why, lastTransitionTime: since, observedGeneration };
    const conditions = [...stored.filter(({ type }) => type !== STALE), condition];
    const patch = { metadata: { resourceVersion }, status: { conditions } };
    await this.#kube.patch(resource, name, patch, 'status');
  }

  #report(cause: unknown): void {
    const error = explain(cause);
    if (error !== this.#reported) this.#log.warn({ error }, 'could not mark a status as stale');
    this.#reported = error;
  }
}
