import { MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES, isMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import type { ClusterRecord } from '../../lib/api/record.ts';
import type { EtcdApi, MemberId } from '../../lib/etcd/api.ts';
import { hasReason, type KubeApi } from '../../lib/kube/api.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import type { Clients } from '../clients.ts';
import { healthyVotersOf } from '../model/members.ts';
import type { StepArguments, StepName } from '../model/step.ts';
import { reporterOf, type MachineFacts, type Owner, type Reporter, type Scope } from '../model/world.ts';
import { dialMember } from '../observe/etcd.ts';
import type { Observation } from '../observe/observe.ts';
import { workloadAccess } from '../observe/workload.ts';
import { RecordStore } from './record-store.ts';

export interface StepContext extends Observation {
  clients: Clients;
  scope: Scope;
  /** The object that the step is for, as it was when the step was decided. */
  owner: Owner;
  record: RecordStore;
}

export interface StepDefinition<Args> {
  /** Says what it does, for an Event and a condition. */
  describe(args: Args): string;
  /** It changes machines, members or what API servers are given, so a worker has to claim it in the record first. */
  claimed?: true;
  /** Makes further changes to the record, in the same write as the claim. */
  onClaim?(record: ClusterRecord, args: Args, context: StepContext): void;
  /** It is bookkeeping, which is not worth an Event. */
  quiet?: true;
  /** Its Event is a warning. */
  warns?: true;
  /** It has to be idempotent: a worker may die at any point, and another then runs it again. */
  run(args: Args, context: StepContext): Promise<unknown>;
}

export type StepDefinitions = { [Name in StepName]?: StepDefinition<StepArguments[Name]> };

const RESOURCES = {
  EtcdCluster: ETCD_CLUSTERS,
  ControlPlane: CONTROL_PLANES,
  KubeadmControlPlane: KUBEADM_CONTROL_PLANES,
};
export const resourceOf = (owner: Owner): Resource<Owner> => RESOURCES[owner.kind];

/** It fails with a conflict if the object has changed since the decision, for instance because someone paused it. */
export function patchOwner(
  { clients, owner }: StepContext,
  patch: { metadata?: object; spec?: object },
): Promise<Owner> {
  const metadata = { ...patch.metadata, resourceVersion: owner.metadata.resourceVersion };
  return clients.kube.patch(resourceOf(owner), owner.metadata, { ...patch, metadata });
}

/** `null` removes an annotation. */
export function annotateOwner(context: StepContext, annotations: Record<string, string | null>): Promise<Owner> {
  return patchOwner(context, { metadata: { annotations } });
}

/** The same for the object that reports on the owner, so that nothing is left on a stock KubeadmControlPlane. */
export function annotateReporter(context: StepContext, annotations: Record<string, string | null>): Promise<Reporter> {
  const reporter = reporterOf(context);
  if (!isMaintenance(reporter)) return annotateOwner(context, annotations);
  const metadata = { resourceVersion: reporter.metadata.resourceVersion, annotations };
  return context.clients.kube.patch(ETCD_MAINTENANCES, reporter.metadata, { metadata });
}

export const machineNamed = ({ world, scope }: StepContext, name: string): MachineFacts | undefined =>
  world.machines[scope].find((machine) => machine.name === name);

/** It changes only the Machine that was observed, and succeeds if that is gone. */
export async function patchMachine(
  context: StepContext,
  name: string,
  patch: { metadata?: object; spec?: object },
): Promise<void> {
  const metadata = { ...patch.metadata, uid: machineNamed(context, name)?.uid };
  await context.clients.kube.patch(MACHINES, { ...context.world.key, name }, { ...patch, metadata }).catch(unlessGone);
}

export function unlessGone(error: unknown): void {
  if (!hasReason(error, 'NotFound')) throw error;
}

export function workloadOf({ clients, world, secrets }: StepContext): KubeApi {
  return clients.workload(workloadAccess(world, secrets));
}

/** Connects to the leader, or else to any healthy voter, but not to `except`. Those in `last` are the last choice. */
export function dialVoter({ clients, world, secrets }: StepContext, except?: MemberId, last: MemberId[] = []): EtcdApi {
  const all = healthyVotersOf(world.etcd).filter(({ id }) => id !== except);
  const preferred = all.filter(({ id }) => !last.includes(id));
  const voters = preferred.length > 0 ? preferred : all;
  const route = (voters.find((member) => member.leader) ?? voters[0])?.route;
  if (!route) throw new Error('no healthy voter can be reached');
  return dialMember(clients, world, secrets, route);
}
