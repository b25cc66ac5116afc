import { MACHINES } from '../../lib/api/cluster-api.ts';
import { follow } from '../../lib/kube/follow.ts';
import { findCondition, isDeleting } from '../../lib/kube/objects.ts';
import { sum } from './usage.ts';

const SAMPLE_MS = 50;

/**
 * Samples what each unfinished cluster is waiting for, as a watch of the Machines shows it. All time that is not clearly
 * someone else's counts as the operator's.
 */
export class TimeShares {
  #machines = new Map();
  #samples = { 'the operator': 0 };
  #stop = new AbortController();
  #timer;

  constructor(clusterSet) {
    const onChange = (machine) => this.#machines.set(machine.metadata.uid, machine);
    const onDelete = ({ metadata }) => this.#machines.delete(metadata.uid);
    const follower = { onChange, onDelete, onList: (machines) => machines.forEach(onChange), onError() {} };
    void follow(clusterSet.kube, MACHINES, {}, follower, this.#stop.signal);
    this.#timer = setInterval(() => {
      const byCluster = Map.groupBy(this.#machines.values(), ({ spec }) => spec.clusterName);
      for (const controlPlane of clusterSet.names.flatMap((name) => clusterSet.unfinished(name) ?? [])) {
        const cause = causeOfWait(controlPlane, byCluster.get(controlPlane.metadata.name) ?? []) ?? 'the operator';
        this.#samples[cause] = (this.#samples[cause] ?? 0) + 1;
      }
    }, SAMPLE_MS);
  }

  get shares() {
    const total = sum(Object.values(this.#samples));
    return Object.fromEntries(Object.entries(this.#samples).map(([cause, count]) => [cause, count / total]));
  }

  [Symbol.dispose]() {
    clearInterval(this.#timer);
    this.#stop.abort();
  }
}

function causeOfWait(controlPlane, machines) {
  if (findCondition(controlPlane, 'Settled')?.message?.endsWith('etcd is not ready for this yet.'))
    return "etcd's 5 s between changes";
  if (machines.some(isHeldByOperator)) return undefined;
  if (machines.some(isDeleting)) return 'Cluster API deleting a Machine';
  // Cluster API tries to connect to a new cluster every 30 s. Until it has, no Machine gets a Node or a token to join with.
  if (machines[0]?.spec.providerID && machines.every(({ status }) => !status?.nodeRef))
    return 'Cluster API connecting to the new cluster';
  if (machines.some(({ status }) => !status?.nodeRef)) return "Cluster API and kubeadm's join booting a Machine";
  return controlPlane.metadata.ownerReferences ? undefined : 'Cluster API setting up the Cluster';
}

function isHeldByOperator(machine) {
  const hasHook = Object.keys(machine.metadata.annotations ?? {}).some((key) => key.startsWith('pre-terminate.'));
  return hasHook && findCondition(machine, 'Deleting')?.reason === 'WaitingForPreTerminateHook';
}
