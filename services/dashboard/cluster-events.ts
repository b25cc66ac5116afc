import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { timelineOf } from '../../functions/view/timeline.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import type { Event } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import { WatchCache } from '../../lib/kube/watch-cache.ts';
import type { Timeline } from './messages.ts';

const STEPS_SHOWN = 300;

/** Quorate's Events for one cluster. There are too many to watch for all clusters, so each open page has its own watch. */
export class ClusterEvents {
  readonly #caches = new Map<string, WatchCache<Event>>();
  readonly #kube: KubeClient;
  readonly #signal: AbortSignal;
  #timeline: Timeline | undefined;
  #uids = '';

  constructor(kube: KubeClient, signal: AbortSignal) {
    this.#kube = kube;
    this.#signal = signal;
  }

  /** Gives the same object as before if nothing has changed. */
  timeline({ namespace, controlPlane, etcd, maintenance }: ClusterView): Timeline {
    const owners = [maintenance ?? controlPlane, etcd].filter((owner) => owner !== undefined);
    const uids = owners.map(({ uid }) => uid);
    if (this.#uids !== uids.join()) [this.#uids, this.#timeline] = [uids.join(), undefined];
    for (const { kind, name } of owners) {
      const fieldSelector = `source=quorate,involvedObject.kind=${kind},involvedObject.name=${name}`;
      if (this.#caches.has(fieldSelector)) continue;
      const onChange = (): void => (this.#timeline = undefined);
      const cache = new WatchCache<Event>({ resource: EVENTS, fieldSelector, transform: (event) => event, onChange });
      this.#caches.set(fieldSelector, cache);
      void cache.start(this.#kube, this.#signal, { namespace });
    }
    const caches = [...this.#caches.values()];
    const loaded = caches.every(({ synced }) => synced);
    const error = caches.find(({ failure }) => failure)?.failure?.error;
    if (this.#timeline?.loaded === loaded && this.#timeline.error === error) return this.#timeline;
    // Events outlive their object, so some may be those of an earlier cluster of the same name.
    const events = caches
      .flatMap((cache) => cache.list())
      .filter(({ involvedObject }) => uids.includes(involvedObject.uid));
    const steps = timelineOf(events).slice(0, STEPS_SHOWN);
    return (this.#timeline = { steps, loaded, error });
  }
}
