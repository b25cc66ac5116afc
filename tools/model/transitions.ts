import { CLUSTERS, MACHINES, type Cluster } from '../../lib/api/cluster-api.ts';
import { findCondition, isDeleting, isOwnedBy } from '../../lib/kube/objects.ts';
import { bootTransitions } from './boot.ts';
import { clientTransitions } from './client-certificate.ts';
import { etcdTransitions } from './etcd.ts';
import { forwarderTransitions } from './forwarder.ts';
import { kubeadmTransitions } from './kubeadm-controller.ts';
import { controlPlaneIn, isControlPlane, machineTransitions } from './machine-controller.ts';
import { all, amend, remove } from './objects.ts';
import type { Transition, State } from './state.ts';
import { nodeTransitions } from './workload.ts';

/** Everything that could happen next without Quorate. Once one has run, the list has to be computed again. */
export function transitionsOf(state: State): Transition[] {
  const transitions: Transition[] = [];
  const [cluster] = all(state, CLUSTERS);
  etcdTransitions(state, transitions);
  bootTransitions(state, transitions);
  forwarderTransitions(state, transitions);
  nodeTransitions(state, transitions);
  clientTransitions(state, transitions);
  if (cluster?.spec?.paused) return transitions;
  machineTransitions(state, cluster, transitions);
  kubeadmTransitions(state, transitions);
  const own = cluster && (isDeleting(cluster) ? deleteCluster(state, cluster) : noteInitialized(state, cluster));
  return own ? [...transitions, own] : transitions;
}

const ofCluster = (name: string, run: () => unknown): Transition => ({ name: `the Cluster ${name}`, ms: 20, run });

function noteInitialized(state: State, cluster: Cluster): Transition | undefined {
  const initialization = controlPlaneIn(state)?.status?.initialization;
  if (!initialization || cluster.status?.initialization?.controlPlaneInitialized) return undefined;
  return ofCluster('is initialised', () => amend(state, cluster, { status: { initialization } }));
}

/** Any Machine without the control-plane label is a worker to Cluster API, an etcd Machine too. */
function deleteCluster(state: State, cluster: Cluster): Transition | undefined {
  const workers = all(state, MACHINES).filter((machine) => !isControlPlane(machine));
  const controlPlane = controlPlaneIn(state);
  if (workers.length === 0 && !controlPlane) {
    return ofCluster('is gone', () => amend(state, cluster, { metadata: { finalizers: null } }));
  }
  const reason = workers.length > 0 ? 'WaitingForWorkersDeletion' : 'WaitingForControlPlaneDeletion';
  if (findCondition(cluster, 'Deleting')?.reason !== reason) {
    const conditions = [{ type: 'Deleting', status: 'True' as const, reason }];
    return ofCluster(`is ${reason}`, () => amend(state, cluster, { status: { conditions } }));
  }
  const next = workers.length > 0 ? workers.find((worker) => isOwnedBy(worker, cluster)) : controlPlane;
  if (!next || isDeleting(next)) return undefined;
  return { ...ofCluster(`deletes its ${next.kind}`, () => remove(state, next)), ms: 2000 };
}
