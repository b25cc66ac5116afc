import { modelClients } from '../../../tools/model/clients.ts';
import { transitionsOf } from '../../../tools/model/transitions.ts';
import { changeServer, emptyState, serverOf } from '../../../tools/model/state.ts';
import { registerNode } from '../../../tools/model/workload.ts';
import { ContractCluster } from './cluster.ts';

const FLAWS = { succeeds: undefined, fails: 'fails', hangs: 'hangs', waits: 'hangs' };
const MOST_TRANSITIONS = 1000;

export class ModelCluster extends ContractCluster {
  #state;

  constructor() {
    const state = emptyState(0);
    super(modelClients(state).kube, 'default');
    this.#state = state;
    // The workload API runs on a server that has no Machine, so that a case can delete any Machine.
    state.servers = [{ machine: 'api', address: '10.9.0.1', role: 'etcd', template: '', starts: 'new', runsApi: true }];
  }

  letControllersRun() {
    for (let count = 0; count < MOST_TRANSITIONS; count++) {
      const [transition] = transitionsOf(this.#state);
      if (!transition) return;
      this.#state.now += transition.ms;
      transition.run();
    }
    throw new Error('The model does not come to rest');
  }

  async until(holds) {
    this.letControllersRun();
    if (!(await holds())) throw new Error(`The model came to rest without ${holds}`);
  }

  /** The model sees a pause at once. */
  untilPaused() {}

  /** This data is that of an etcd machine which is never added as a member. */
  bootThat(outcome) {
    return { data: '  START=join', spec: { flaw: FLAWS[outcome] } };
  }

  isPoweredOn(machine) {
    return serverOf(this.#state, machine) !== undefined;
  }

  finishBoot(machine) {
    changeServer(this.#state, serverOf(this.#state, machine), { flaw: undefined });
  }

  bootstrapOf(machine) {
    return { new: 'init', join: 'join' }[serverOf(this.#state, machine)?.starts];
  }

  nodeName(machine) {
    return `node-${machine}`;
  }

  registerNode(machine) {
    this.letControllersRun();
    registerNode(this.#state, serverOf(this.#state, machine));
  }

  /** The only thing that blocks a drain in the model is a workload API that can't be reached. */
  blockDrain() {
    this.#state.provider = { ...this.#state.provider, balancerDown: true };
  }
}
