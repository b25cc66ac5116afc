import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { AnyControlPlane, KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import type { Timer } from '../../lib/api/record.ts';
import { controlPlaneRevision } from '../../lib/api/revision.ts';
import { kubernetesVersion } from '../../lib/api/versions.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { assumedExpiry, servedExpiry } from './certificates.ts';
import { driftOf, needsReplacement, type Drift } from './drift.ts';
import { isOutOfSpace, memberBeingDefragmented, runsMembers, type Member } from './etcd.ts';
import { hasForwarder, lastAcknowledgedList } from './forwarders.ts';
import { memberAt, votersOf } from './members.ts';
import { nodeOf } from './nodes.ts';
import { describeIsolatedMembers, ISOLATED } from './outage.ts';
import {
  findMembersWithoutMachine,
  healthOf,
  isHealthy,
  isNew,
  machineState,
  reuseLastPool,
  timerOf,
  type Health,
  type MachineState,
  type ManagedPool,
  type Pool,
  type PoolContext,
} from './pool.ts';
import { rolloutBlockerOf } from './rollout-blocker.ts';
import { isEtcdUnseen } from './unseen-etcd.ts';
import { lacksEtcdCa } from './workload-ca.ts';
import type { MachineFacts, NodeFacts, World } from './world.ts';

/** The machines that run API servers, whichever controller manages them. */
export interface ApiServerPool<T extends AnyControlPlane = AnyControlPlane> extends Pool<T> {
  /** The API has served at least once. */
  initialized: boolean;
  /** The machines that are not being deleted. */
  active: MachineState[];
}

export interface ControlPlanePool extends ApiServerPool<ControlPlane>, ManagedPool<ControlPlane> {
  /** Whether each machine also runs an etcd member. */
  kind: 'stacked' | 'external';
}

/** Its own controller manages its machines. Quorate only watches them, and gives it etcd's endpoints. */
export type KubeadmPool = ApiServerPool<KubeadmControlPlane>;

const revisionOf = memoizeByIdentity(controlPlaneRevision);

export const controlPlanePool = reuseLastPool((world, owner: ControlPlane, now): ControlPlanePool => {
  const context = { world, scope: 'controlPlane', owner, now } as const;
  const stacked = runsMembers(context);
  const revision = revisionOf(owner.spec);
  const machines = world.machines.controlPlane.map((machine) => {
    const { health, addresses, member, problem, served } = examine(context, machine);
    const expiresAt = served ?? assumedExpiry(context, machine, health);
    const drift = driftOf(context, revision, machine, { member, addresses, expiresAt });
    const outdated = needsReplacement(drift);
    return machineState(machine, health, { addresses, member, problem, drift, outdated, expiresAt });
  });
  return {
    ...context,
    ...summarize(context, machines),
    kind: stacked ? 'stacked' : 'external',
    revision,
    rolloutBlocker: rolloutBlockerOf(context, machines),
  };
});

export const kubeadmPool = reuseLastPool((world, owner: KubeadmControlPlane, now): KubeadmPool => {
  const context = { world, scope: 'controlPlane', owner, now } as const;
  const machines = world.machines.controlPlane.map((machine) => {
    const { health, addresses, member, problem, served } = examine(context, machine);
    // Only its controller knows all the reasons for which it replaces a machine.
    const drift: Drift[] = machine.version === kubernetesVersion(owner.spec.version) ? [] : ['spec'];
    const outdated = needsReplacement(drift);
    return machineState(machine, health, { addresses, member, problem, drift, outdated, expiresAt: served });
  });
  return { ...context, ...summarize(context, machines) };
});

export function apiServerPool(world: World, now: number): ControlPlanePool | KubeadmPool | undefined {
  const owner = world.controlPlane;
  if (!owner) return undefined;
  return owner.kind === 'ControlPlane' ? controlPlanePool(world, owner, now) : kubeadmPool(world, owner, now);
}

/** The oldest is first. */
export const healthyApiServers = (world: World, now: number): MachineState[] =>
  apiServerPool(world, now)?.machines.filter(isHealthy) ?? [];

function summarize(context: PoolContext, machines: MachineState[]): Omit<ApiServerPool, keyof PoolContext> {
  return {
    replicas: context.owner.spec.replicas ?? 1,
    machines,
    active: machines.filter((machine) => !machine.deleting),
    membersWithoutMachine: runsMembers(context) ? findMembersWithoutMachine(context, machines) : [],
    initialized: isInitialized(context),
  };
}

function isInitialized(context: PoolContext): boolean {
  const { record, cluster, controlPlane, workload, machines } = context.world;
  // A first machine may come up just after Quorate has let it go. If it runs etcd, the next one has to start anew.
  const isDataDoomed =
    runsMembers(context) && machines.controlPlane.every(({ deleting, hasHook }) => deleting && !hasHook);
  return (
    record.controlPlane.initialized ||
    [cluster, controlPlane].some((object) => object?.status?.initialization?.controlPlaneInitialized) ||
    (workload.reachable && workload.kubeadmConfig !== undefined && !isDataDoomed)
  );
}

interface Examination extends Pick<MachineState, 'addresses' | 'member' | 'problem'> {
  health: Health;
  /** When the first of the certificates that it serves expires. */
  served?: number;
}

function examine(context: PoolContext, machine: MachineFacts): Examination {
  const node = nodeOf(context.world, machine);
  const addresses = [...machine.addresses, ...(node?.addresses ?? [])];
  const member = runsMembers(context) ? memberAt(context.world.etcd, addresses) : undefined;
  const { state, problem } = diagnose(context, machine, node, member);
  const health = healthOf(context, machine.name, state, machine.deleting, member);
  const served = seesMembers(context) ? [node?.expiresAt, member?.expiresAt] : [node?.expiresAt];
  return { health, addresses, member, problem, served: servedExpiry(context, machine, served) };
}

const seesMembers = (context: PoolContext): boolean => runsMembers(context) && !lacksEtcdCa(context.world);

/** A machine is called sick only on evidence against that machine. Lost contact is no evidence, nor is a sick etcd. */
function diagnose(
  context: PoolContext,
  machine: MachineFacts,
  node: NodeFacts | undefined,
  member: Member | undefined,
): { state: Timer['state']; problem?: string } {
  const { world } = context;
  const { etcd, workload } = world;
  const booted = machine.providerId !== undefined;
  const timer = timerOf(context, machine.name);
  const wasUp = timer ? !isNew(timer) : booted;
  const down = (evidence: boolean, problem: string | undefined): ReturnType<typeof diagnose> => ({
    state: wasUp ? (evidence ? 'sick' : 'unknown') : 'joining',
    problem: booted ? problem : machine.bootProblem,
  });

  if ((etcd.mode === 'managed' || seesMembers(context)) && !etcd.hasQuorum)
    return isEtcdUnseen(world) && !workload.reachable
      ? down(isKnownDown(world, machine), workload.problem)
      : down(false, etcd.problem);
  if (hasLostAllEndpoints(world, machine)) return down(true, 'all its etcd members are gone');
  if (member?.isolated) return down(true, ISOLATED);
  const isolated = describeIsolatedMembers(world);
  if (!workload.reachable) {
    const isDown = !runsMembers(context) && isolated === undefined && isKnownDown(world, machine);
    return down(isDown, isolated ?? workload.problem);
  }
  // While etcd is impaired, API servers and kubelets may look unhealthy although their machines are fine.
  const isEtcdImpaired = isOutOfSpace(world) || memberBeingDefragmented(world) !== undefined || isolated !== undefined;
  if (!node) return down(!isEtcdImpaired, 'it has no Node');
  if (node.problem !== undefined) return down(!isEtcdImpaired, isolated ?? node.problem);
  if (!seesMembers(context)) return { state: 'healthy' };
  if (!member) return down(true, 'it has no etcd member');
  if (member.learner) return down(true, 'its etcd member is still a learner');
  if (member.seenByPeers) return down(false, etcd.problem);
  return member.healthy
    ? { state: 'healthy' }
    : down(member.id !== memberBeingDefragmented(world), 'its etcd member does not answer');
}

/**
 * Whether a machine is known to be down, while the API is out of reach. Quorate often can't dial machines, so if there is
 * only one, its provider's word is enough.
 */
export function isKnownDown({ workload, machines }: World, machine: MachineFacts): boolean {
  if (workload.reachable) return false;
  return workload.refusing.includes(machine.name) || (machines.controlPlane.length === 1 && machine.infrastructureDown);
}

/** None of the members that its API server was given, or that its forwarder last listed, is a voter any more. */
export function hasLostAllEndpoints(world: World, machine: MachineFacts): boolean {
  const known = hasForwarder(machine) ? lastAcknowledgedList(world, machine)?.voters : machine.etcdEndpoints;
  if (world.etcd.mode !== 'managed' || known === undefined) return false;
  return !votersOf(world.etcd).some(({ endpoint }) => known.includes(endpoint));
}

/** Whether another machine serves the API, and will not be destroyed without Quorate's consent. */
export function hasOtherApiServer({ machines }: Pool, machine: MachineState): boolean {
  return machines.some((other) => other !== machine && isHealthy(other) && (!other.deleting || other.hasHook));
}
