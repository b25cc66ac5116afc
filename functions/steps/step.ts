import { MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { isKubeadm, KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import type { ClusterRecord } from '../../lib/api/record.ts';
import type { EtcdApi, MemberId } from '../../lib/etcd/api.ts';
import { hasReason, type KubeApi } from '../../lib/kube/api.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import { dial } from '../observe/membership.ts';
import type { Observation } from '../observe/observe.ts';
import { workloadAccess } from '../observe/workload.ts';
import type { Scope } from '../observe/world.ts';
import type { Clients } from '../clients.ts';
import type { RecordStore } from '../record-store.ts';

export interface StepContext extends Observation {
  clients: Clients;
  scope: Scope;
  /** The object that the step is for, as it was when the step was decided. */
  owner: ControlPlane | EtcdCluster;
  record: RecordStore;
}

/** One idempotent thing. Its arguments are plain data with no secret in them: they reach the record and the log. */
export interface StepDefinition<Args> {
  /** What it does, for an Event and a condition. */
  describe(args: Args): string;
  /** It changes machines or members, so it is first claimed in the record. */
  claimed?: true;
  /** What else the claim writes, in the same compare-and-swap. */
  onClaim?(record: ClusterRecord, args: Args, context: StepContext): void;
  /** Bookkeeping, which is not worth an Event. */
  quiet?: true;
  run(args: Args, context: StepContext): Promise<void>;
}

export function resourceOf(owner: ControlPlane | EtcdCluster): Resource<ControlPlane | EtcdCluster> {
  if (isKubeadm(owner)) return KUBEADM_CONTROL_PLANES;
  return owner.kind === ETCD_CLUSTERS.kind ? ETCD_CLUSTERS : CONTROL_PLANES;
}

/** Fails with a conflict if the object has changed since the decision, as it has when someone paused it. */
export function patchOwner(
  { clients, owner }: StepContext,
  patch: { metadata?: object; spec?: object },
): Promise<ControlPlane | EtcdCluster> {
  const metadata = { ...patch.metadata, resourceVersion: owner.metadata.resourceVersion };
  return clients.kube.patch(resourceOf(owner), owner.metadata, { ...patch, metadata });
}

/** Touches only the Machine that was observed, and takes it for done if that is gone. */
export async function patchMachine(context: StepContext, name: string, patch: { metadata?: object }): Promise<void> {
  const { clients, world, scope } = context;
  const uid = world.machines[scope].find((machine) => machine.name === name)?.uid;
  try {
    await clients.kube.patch(MACHINES, { ...world.key, name }, { ...patch, metadata: { ...patch.metadata, uid } });
  } catch (error) {
    if (!hasReason(error, 'NotFound')) throw error;
  }
}

export function workloadOf({ clients, world, vault }: StepContext): KubeApi {
  return clients.workload(workloadAccess(world, vault));
}

/** The leader, or else any healthy voter; but not `except`. */
export function dialVoter({ clients, world, vault }: StepContext, except?: MemberId): EtcdApi {
  const voters = world.membership.members.filter((member) => member.healthy && !member.learner && member.id !== except);
  const route = (voters.find((member) => member.leader) ?? voters[0])?.route;
  if (!route) throw new Error('no healthy voter can be reached');
  return dial(clients, world, vault, route);
}
