import { majorityOf } from '../../functions/model/members.ts';
import { MACHINES, type Machine } from '../../lib/api/cluster-api.ts';
import { isDeleting, type Event } from '../../lib/kube/objects.ts';
import { isRunning, votersIn } from '../model/etcd.ts';
import { all } from '../model/objects.ts';
import { addressIn, type State } from '../model/state.ts';
import { etcdBehind } from '../model/workload.ts';
import { isEtcdMachine } from './live.ts';

export interface PlannedStep {
  /** The kind of the object that the step is for. */
  kind: string;
  /** The reason of the Event that the real step leaves. */
  reason: string;
  message: string;
}

export interface Turnover {
  created: number;
  deleted: number;
  replaced: number;
}

/** A figure before the change, at its lowest, and in the end. */
export interface Trend {
  now: number;
  lowest: number;
  after: number;
}

export interface Figures {
  machines: { etcd: Turnover; controlPlane: Turnover; now: number; peak: number; after: number; spare: number };
  /** How many more voters could fail. It is -1 without a quorum, and absent if Quorate sees no members. */
  faultTolerance?: Trend;
  servingApiServers?: Trend;
}

// Whether the workload lacks one of kubeadm's role bindings can't be seen from the management cluster.
const UNFORESEEABLE = ['GrantRole'];

/** Records the steps that happen on the model, and samples the figures of a plan. */
export class Recorder {
  readonly steps: PlannedStep[] = [];
  readonly #state: State;
  readonly #first: readonly Machine[];
  readonly #realIds: Set<string>;
  readonly #seen = new Map<string, Machine>();
  readonly #machineAt = new Map<string, string>();
  readonly #madeUpIds = new Set<string>();
  readonly #samples: { machines: number; tolerance?: number; serving: number }[] = [];

  constructor(state: State) {
    this.#state = state;
    this.#first = all(state, MACHINES);
    this.#realIds = new Set(idsIn(state));
    this.sample();
  }

  event({ involvedObject: { kind }, type, reason, message }: Event): void {
    if (type !== 'Normal' || UNFORESEEABLE.includes(reason)) return;
    this.steps.push({ kind, reason, message: this.withoutMadeUpValues(message) });
  }

  /** Runs a transition of the model. It is a step only if a KubeadmControlPlane creates or deletes a Machine. */
  transition(run: () => void): void {
    const before = new Map(all(this.#state, MACHINES).map((machine) => [machine.metadata.name, machine]));
    run();
    for (const machine of all(this.#state, MACHINES).filter((each) => !isEtcdMachine(each))) {
      const { name } = machine.metadata;
      const was = before.get(name);
      const note = (reason: string, message: string): number =>
        this.steps.push({ kind: 'KubeadmControlPlane', reason, message });
      if (!was) note('CreateMachine', 'Its own controller creates a machine');
      else if (isDeleting(machine) && !isDeleting(was)) {
        const real = this.#first.some(({ metadata }) => metadata.name === name);
        note('DeleteMachine', `Its own controller deletes ${real ? name : 'a machine'}`);
      }
    }
    this.sample();
  }

  sample(): void {
    const state = this.#state;
    const machines = all(state, MACHINES);
    for (const machine of machines) this.#seen.set(machine.metadata.name, machine);
    for (const { address, machine } of state.servers) this.#machineAt.set(address, machine);
    for (const id of idsIn(state)) if (!this.#realIds.has(id)) this.#madeUpIds.add(id);
    const serving = state.servers.filter((server) => etcdBehind(state, server)).length;
    this.#samples.push({ machines: machines.length, tolerance: toleranceOf(state), serving });
  }

  /** The model makes up the addresses and IDs of new members, so this names their machines instead. */
  withoutMadeUpValues(text: string): string {
    const named = text.replace(/https:\/\/[^\s,]+:2379/g, (url) => this.#machineAt.get(addressIn(url)) ?? url);
    return [...this.#madeUpIds].reduce(
      (rest, id) =>
        rest.replace(` (member ${id})`, '').replace(`member ${id}`, 'the member').replace(id, 'that it gets'),
      named,
    );
  }

  figures(): Figures {
    const counts = this.#samples.map(({ machines }) => machines);
    const [now, peak, after] = [this.#first.length, Math.max(...counts), counts.at(-1) ?? 0];
    const [etcd, controlPlane] = [this.#turnover(isEtcdMachine), this.#turnover((machine) => !isEtcdMachine(machine))];
    return {
      machines: { etcd, controlPlane, now, peak, after, spare: peak - now },
      faultTolerance: trendOf(this.#samples.flatMap(({ tolerance }) => tolerance ?? [])),
      servingApiServers: trendOf(this.#samples.map(({ serving }) => serving)),
    };
  }

  #turnover(belongs: (machine: Machine) => boolean): Turnover {
    const ever = [...this.#seen.values()].filter(belongs).length;
    const created = ever - this.#first.filter(belongs).length;
    const deleted = ever - all(this.#state, MACHINES).filter(belongs).length;
    return { created, deleted, replaced: Math.min(created, deleted) };
  }
}

const idsIn = ({ etcds }: State): string[] => etcds.flatMap(({ id, members }) => [id, ...members.map((it) => it.id)]);

function toleranceOf(state: State): number | undefined {
  const etcd = state.etcds.at(-1);
  if (!etcd) return undefined;
  const voters = votersIn(etcd);
  return Math.max(-1, voters.filter((voter) => isRunning(state, voter)).length - majorityOf(voters.length));
}

function trendOf(samples: number[]): Trend | undefined {
  const [now] = samples;
  return now === undefined ? undefined : { now, lowest: Math.min(...samples), after: samples.at(-1) ?? now };
}
