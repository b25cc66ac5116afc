import { DURATION_MS, timeOfEvent } from '../../functions/effects/events.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { follow } from '../../lib/kube/follow.ts';
import { findCondition, isDeleting } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import { LOCAL_MACHINES } from '../../tools/sandbox/crds/provider.ts';

/** When each thing happened to one cluster, as watches of the management cluster show it. */
export class Timeline {
  #cluster;
  #began = Date.now();
  #old;
  #firstSeen = new Map();
  #waits = [];
  #stop = new AbortController();

  /** The Machines that exist now don't count as created. */
  constructor(cluster) {
    this.#cluster = cluster;
    this.#old = new Set(Object.values(cluster.created).flat());
    const onMachine = (machine) => {
      const { name } = machine.metadata;
      if (isDeleting(machine)) this.#note(`${name} is being deleted`);
      if (this.#old.has(name)) return;
      this.#note(`${name} is created`);
      if (machine.status?.nodeRef) this.#note(`${name} has a Node`);
    };
    this.#follow(MACHINES, onMachine, ({ metadata }) => this.#note(`${metadata.name} is gone`));
    this.#follow(LOCAL_MACHINES, ({ metadata: { name }, status }) => {
      if (status?.initialization?.provisioned && !this.#old.has(name)) this.#note(`${name} has booted`);
    });
    for (const kind of [cluster.kinds.etcd, cluster.kinds.controlPlane]) {
      let last;
      this.#follow(kind, (owner) => {
        const { reason, message } = findCondition(owner, 'Settled') ?? {};
        const line = `${kind.kind}: ${reason}. ${message ?? ''}`;
        if (reason && reason !== 'Reconciling' && line !== last) this.#waits.push([(last = line), Date.now()]);
      });
    }
  }

  #follow(kind, onChange, onDelete = () => {}) {
    const follower = { onChange, onDelete, onList: (objects) => objects.forEach(onChange), onError() {} };
    void follow(this.#cluster.kube, kind, { namespace: this.#cluster.key.namespace }, follower, this.#stop.signal);
  }

  #note(line) {
    if (!this.#firstSeen.has(line)) this.#firstSeen.set(line, Date.now());
  }

  [Symbol.dispose]() {
    this.#stop.abort();
  }

  get newMachines() {
    return Object.values(this.#cluster.created)
      .flat()
      .filter((name) => !this.#old.has(name));
  }

  /** For each new Machine, the seconds from its creation until the provider reported that it had booted. */
  get boots() {
    const at = (name, what) => this.#firstSeen.get(`${name} ${what}`);
    return this.newMachines.map((name) => (at(name, 'has booted') - at(name, 'is created')) / 1000);
  }

  /** The Machines' changes, the waits and Quorate's steps, in seconds from `zero`. */
  async lines(zero) {
    const events = await this.#cluster.kube.list(EVENTS, { namespace: this.#cluster.key.namespace });
    const steps = events
      .filter((event) => event.reportingComponent === 'quorate' && timeOfEvent(event) >= this.#began)
      .map((event) => [`* ${event.message} (${event.metadata.annotations?.[DURATION_MS]} ms)`, timeOfEvent(event)]);
    return [...this.#firstSeen, ...this.#waits, ...steps]
      .sort(([, a], [, b]) => a - b)
      .map(([line, at]) => `${((at - zero) / 1000).toFixed(1).padStart(7)} s  ${line}`);
  }
}
