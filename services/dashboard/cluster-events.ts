import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { timelineOf } from '../../functions/view/timeline.ts';
import { explain } from '../../lib/process/errors.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { follow, type Follower } from '../../lib/kube/follow.ts';
import type { Event } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import type { Timeline } from './messages.ts';

const STEPS_SHOWN = 300;

interface Watch {
  events?: Map<string, Event>;
  error?: string;
}

/** Quorate's Events of one cluster. They are watched only while someone looks, since a fleet has very many. */
export class ClusterEvents {
  readonly #watches = new Map<string, Watch>();
  readonly #kube: KubeClient;
  readonly #signal: AbortSignal;
  #timeline: Timeline | undefined;

  constructor(kube: KubeClient, signal: AbortSignal) {
    this.#kube = kube;
    this.#signal = signal;
  }

  /** The same object as before, if nothing has changed. */
  timeline({ namespace, controlPlane, etcd }: ClusterView): Timeline {
    for (const { kind, name } of [controlPlane, etcd].filter((owner) => owner !== undefined)) {
      const fieldSelector = `source=quorate,involvedObject.kind=${kind},involvedObject.name=${name}`;
      if (this.#watches.has(fieldSelector)) continue;
      const watch: Watch = {};
      this.#watches.set(fieldSelector, watch);
      void follow(this.#kube, EVENTS, { namespace, fieldSelector }, this.#follower(watch), this.#signal);
    }
    const watches = [...this.#watches.values()];
    return (this.#timeline ??= {
      steps: timelineOf(watches.flatMap(({ events }) => [...(events?.values() ?? [])])).slice(0, STEPS_SHOWN),
      loaded: watches.every(({ events }) => events),
      error: watches.find(({ error }) => error)?.error,
    });
  }

  #follower(watch: Watch): Follower<Event> {
    const changing =
      <T>(change: (value: T) => unknown) =>
      (value: T): void => {
        change(value);
        this.#timeline = undefined;
      };
    return {
      onList: changing((events) => {
        watch.events = new Map(events.map((event) => [event.metadata.name, event]));
        watch.error = undefined;
      }),
      onChange: changing((event) => watch.events?.set(event.metadata.name, event)),
      onDelete: changing((event) => watch.events?.delete(event.metadata.name)),
      onError: changing((error) => (watch.error = explain(error))),
    };
  }
}
