import { CLUSTERS, MACHINES, type Cluster } from '../../lib/api/cluster-api.ts';
import { findCondition, isDeleting, isOwnedBy } from '../../lib/kube/objects.ts';
import { bootMoves } from './boot.ts';
import { etcdMoves } from './etcd.ts';
import { kubeadmMoves } from './kubeadm-controller.ts';
import { controlPlaneIn, isControlPlane, machineMoves } from './machine-controller.ts';
import { all, amend, remove } from './objects.ts';
import type { Move, State } from './state.ts';
import { nodeMoves } from './workload.ts';

/** All that could happen next without Quorate. Running one of them makes the others out of date. */
export function movesOf(state: State): Move[] {
  const moves: Move[] = [];
  const [cluster] = all(state, CLUSTERS);
  etcdMoves(state, moves);
  bootMoves(state, moves);
  nodeMoves(state, moves);
  if (cluster?.spec?.paused) return moves;
  machineMoves(state, cluster, moves);
  kubeadmMoves(state, moves);
  const own = cluster && (isDeleting(cluster) ? deleteCluster(state, cluster) : noteInitialized(state, cluster));
  return own ? [...moves, own] : moves;
}

const move = (name: string, run: () => unknown): Move => ({ name: `the Cluster ${name}`, ms: 20, run });

function noteInitialized(state: State, cluster: Cluster): Move | undefined {
  const initialization = controlPlaneIn(state)?.status?.initialization;
  if (!initialization || cluster.status?.initialization?.controlPlaneInitialized) return undefined;
  return move('is initialised', () => amend(state, cluster, { status: { initialization } }));
}

/** Any Machine without the control-plane label is a worker to Cluster API, an etcd Machine too. */
function deleteCluster(state: State, cluster: Cluster): Move | undefined {
  const workers = all(state, MACHINES).filter((machine) => !isControlPlane(machine));
  const controlPlane = controlPlaneIn(state);
  if (workers.length === 0 && !controlPlane) {
    return move('is gone', () => amend(state, cluster, { metadata: { finalizers: null } }));
  }
  const reason = workers.length > 0 ? 'WaitingForWorkersDeletion' : 'WaitingForControlPlaneDeletion';
  if (findCondition(cluster, 'Deleting')?.reason !== reason) {
    const conditions = [{ type: 'Deleting', status: 'True' as const, reason }];
    return move(`is ${reason}`, () => amend(state, cluster, { status: { conditions } }));
  }
  const next = workers.length > 0 ? workers.find((worker) => isOwnedBy(worker, cluster)) : controlPlane;
  if (!next || isDeleting(next)) return undefined;
  return { ...move(`deletes its ${next.kind}`, () => remove(state, next)), ms: 2000 };
}
