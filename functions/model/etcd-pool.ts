import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { etcdClusterNameOf, etcdEndpointsOf } from '../../lib/api/kubeadm-control-plane.ts';
import type { Timer } from '../../lib/api/record.ts';
import { etcdRevision } from '../../lib/api/revision.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import { controlPlanePool, type ControlPlanePool } from './api-server-pool.ts';
import { servedExpiry } from './certificates.ts';
import { wait, type Wait } from './decision.ts';
import { driftOf, needsReplacement } from './drift.ts';
import {
  annotatedClusterId,
  hasRestoredEtcd,
  isAdopting,
  isOfOldEtcd,
  memberBeingDefragmented,
  type Member,
} from './etcd.ts';
import {
  hasMissedRenewal,
  makesOwnKey,
  renewalOf,
  whyWithoutCertificate,
  withBootDeadline,
} from './member-certificates.ts';
import { addressForNewMember, isVoter, mayBeMemberOf, memberAt, membersAtNoAddress, votersOf } from './members.ts';
import { unknownApiServers } from './nodes.ts';
import { ISOLATED } from './outage.ts';
import { removalOrder } from './placement.ts';
import {
  findMembersWithoutMachine,
  healthOf,
  isHealthy,
  isNew,
  machineState,
  reuseLastPool,
  timerOf,
  type MachineState,
  type ManagedPool,
  type PoolContext,
} from './pool.ts';
import { rolloutBlockerOf } from './rollout-blocker.ts';
import { usersOfStableEndpoints } from './stable-endpoints.ts';
import { unpublishedVoters } from './unseen-etcd.ts';
import { managedControlPlane, type MachineFacts, type World } from './world.ts';

/** The machines of an EtcdCluster. */
export interface EtcdPool extends ManagedPool<EtcdCluster> {
  kind: 'dedicated';
  /** The machines that the spec wants: they are up to date, and there are at most `replicas`. */
  staying: MachineState[];
  leaving: MachineState[];
  /** During a restore, the machines of the old etcd. They are not among `machines`. */
  oldEtcdMachines: MachineFacts[];
  /** The endpoints that API servers are to use. */
  published: string[];
  /** One more machine would stay within the limit: twice `replicas`, and during a restore `replicas` more. */
  hasRoom: boolean;
}

const revisionOf = memoizeByIdentity(etcdRevision);

export const etcdPool = reuseLastPool((world, owner: EtcdCluster, now): EtcdPool => {
  const context = { world, scope: 'etcd', owner, now } as const;
  const replicas = owner.spec.replicas ?? 1;
  const revision = revisionOf(owner.spec);
  const oldEtcdMachines = world.machines.etcd.filter((machine) => isOfOldEtcd(world, machine));
  const machines = world.machines.etcd.flatMap((each) =>
    oldEtcdMachines.includes(each) ? [] : examine(context, each, revision),
  );
  const published = publishedEndpoints(world);
  const current = machines.filter((machine) => !machine.outdated && !machine.deleting);
  // Signs of an earlier choice count most, so that a scale-down doesn't change its mind half way.
  const reasonsToGo = (machine: MachineState): boolean[] => [
    !isVoter(machine),
    machine.deleteFirst,
    !isPublished({ published }, machine),
    !isHealthy(machine),
    machine.retiring,
  ];
  const surplus = current.length > replicas ? removalOrder(world, current, reasonsToGo).slice(0, -replicas) : [];
  const staying = current.filter((machine) => !surplus.includes(machine));
  const sizeBeforeRestore = world.record.etcd.restore?.replaces.endpoints.length ?? 0;
  const limit = replicas + Math.max(replicas, published.length, sizeBeforeRestore);
  return {
    ...context,
    kind: 'dedicated',
    replicas,
    revision,
    machines,
    membersWithoutMachine: findMembersWithoutMachine(context, machines),
    staying,
    leaving: machines.filter((machine) => !staying.includes(machine)),
    rolloutBlocker: rolloutBlockerOf(context, machines),
    oldEtcdMachines,
    published,
    hasRoom:
      oldEtcdMachines.length > 0
        ? machines.length < replicas || world.machines.etcd.length < limit + replicas
        : machines.length < limit,
  };
});

/** The pools whose machines Quorate manages, with etcd's first. */
export function managedPools(world: World, now: number): (EtcdPool | ControlPlanePool)[] {
  const controlPlane = managedControlPlane(world);
  return [
    ...(world.etcdCluster ? [etcdPool(world, world.etcdCluster, now)] : []),
    ...(controlPlane ? [controlPlanePool(world, controlPlane, now)] : []),
  ];
}

function examine(context: PoolContext<EtcdCluster>, machine: MachineFacts, revision: string): MachineState {
  const { world } = context;
  const { addresses } = machine;
  const member = memberAt(world.etcd, addresses);
  const state = stateOf(context, machine, member);
  const health = withBootDeadline(context, machine, healthOf(context, machine.name, state, machine.deleting, member));
  const booted = addresses.length > 0;
  const unusable = state === 'joining' && booted ? problemWithAddresses(world, addresses) : undefined;
  const uncertified = state === 'joining' ? whyWithoutCertificate(context, machine, member) : undefined;
  // Learners are added one at a time, so a machine that waits for its turn has no deadline.
  const waitsItsTurn = state === 'joining' && booted && !unusable && !machine.isFirst && !uncertified;
  // A learner that runs where Quorate can't reach it would be replaced by another of the same kind.
  const isOutOfReach = state === 'learning' && member?.unknown;
  const expiresAt = servedExpiry(context, machine, [member?.expiresAt]);
  const renewal = renewalOf(context, machine, member);
  const drift = driftOf(context, revision, machine, {
    member,
    addresses,
    expiresAt: makesOwnKey(machine) ? undefined : expiresAt,
  });
  if (hasMissedRenewal(renewal, expiresAt, context.now)) drift.push('missedRenewal');
  // During a restore the old machines take up the room that replacing a new voter would need.
  const mustServe = hasRestoredEtcd(world) && isVoter({ member });
  return machineState(machine, waitsItsTurn || isOutOfReach ? { state, since: health.since, dead: false } : health, {
    member,
    addresses,
    drift,
    outdated: needsReplacement(drift, mustServe),
    expiresAt,
    ...renewal,
    problem:
      unusable ?? uncertified ?? (booted || state === 'sick' ? problemOf(world, state, member) : machine.bootProblem),
  });
}

function problemWithAddresses(world: World, addresses: string[]): string | undefined {
  if (addressForNewMember(world, addresses) !== undefined) return undefined;
  const network = world.etcdCluster?.spec.memberNetwork;
  const wanted = network === undefined ? 'an IP address' : `in spec.memberNetwork, ${network}`;
  return `none of its addresses (${addresses.join(', ')}) is ${wanted}`;
}

function stateOf(context: PoolContext, machine: MachineFacts, member: Member | undefined): Timer['state'] {
  const timer = timerOf(context, machine.name);
  const hasVoted = timer !== undefined && !isNew(timer);
  const { world } = context;
  if (!world.etcd.hasQuorum || machine.addresses.length === 0) {
    // A Machine that was restored from a copy never shows an address again if its host has been destroyed since.
    const isGone = world.etcd.hasQuorum && !membersAtNoAddress(world).some((each) => mayBeMemberOf(machine, each));
    if (hasVoted && isGone) return 'sick';
    return hasVoted ? 'unknown' : (timer?.state ?? 'joining');
  }
  if (member?.learner) return 'learning';
  if (member?.healthy) return 'healthy';
  const isInDoubt = member?.seenByPeers || (member?.unknown && !machine.infrastructureDown);
  if (member) return isInDoubt || member.id === memberBeingDefragmented(world) ? 'unknown' : 'sick';
  // A machine that has lost its membership has data on its disk that would keep it from joining again.
  return hasVoted ? 'sick' : 'joining';
}

function problemOf({ etcd }: World, state: Timer['state'], member: Member | undefined): string | undefined {
  if (member?.unknown) return etcd.problem;
  if (member?.learner) return member.healthy ? 'its learner is catching up' : 'its learner has not started';
  if (state === 'sick' && !member) return 'it is no longer a member';
  if (member?.isolated) return ISOLATED;
  return state === 'sick' || !etcd.hasQuorum ? etcd.problem : undefined;
}

/** They are kept in the record. If that was lost, they are those in status, or that new API servers get, that still vote. */
function publishedEndpoints(world: World): string[] {
  const { record, etcdCluster, controlPlane, etcd } = world;
  if (record.etcd.endpoints.length > 0) return record.etcd.endpoints;
  if (record.etcd.restore?.phase === 'building' || record.etcd.restore?.phase === 'abandoned') return [];
  if (isAdopting(world)) return [];
  const reported = etcdCluster?.status?.endpoints;
  if (!etcd.hasQuorum) return reported ?? [];
  const inSpec = etcd.mode === 'managed' ? etcdEndpointsOf(controlPlane) : [];
  const copied = world.forwarders?.list?.voters ?? inSpec;
  const voters = votersOf(etcd).map(({ endpoint }) => endpoint);
  // API servers that were started before Quorate had seen this etcd use what their list names.
  const used = [...(reported ?? copied), ...unpublishedVoters(world)];
  const known = normalizeEndpoints(voters.filter((endpoint) => used.includes(endpoint)));
  // An adopted etcd has had clients all along.
  return known.length === 0 && etcdCluster?.spec.adopt && !record.etcd.restore ? normalizeEndpoints(voters) : known;
}

export function isPublished({ published }: Pick<EtcdPool, 'published'>, { member }: { member?: Member }): boolean {
  return member !== undefined && published.includes(member.endpoint);
}

export function memberEndpoints(machines: readonly MachineState[]): string[] {
  return normalizeEndpoints(machines.flatMap(({ member }) => member?.endpoint ?? []));
}

/** There are as many machines as the spec wants, and they all vote. */
export function isComplete({ staying, replicas }: EtcdPool): boolean {
  return staying.length === replicas && staying.every(isVoter);
}

/** Whether there is any sign that this etcd has ever run, and so could hold somebody's data. */
export function etcdMayExist({ world, owner, published }: EtcdPool): boolean {
  const { record, controlPlane, machines } = world;
  const hasHadApiServers = record.controlPlane.initialized || machines.controlPlane.length > 0;
  return (
    record.etcd.clusterId !== undefined ||
    annotatedClusterId(world) !== undefined ||
    (owner.spec.adopt !== undefined && !hasRestoredEtcd(world)) ||
    published.length > 0 ||
    (hasHadApiServers && etcdClusterNameOf(controlPlane) !== undefined && !hasRestoredEtcd(world))
  );
}

/**
 * Names all that uses an unpublished member, or may still give its endpoint to a new API server. A Machine that doesn't
 * say which endpoints it has, or that has yet to be adopted, may use any.
 */
export function usersOf(world: World, { endpoint }: Member): string[] {
  const { controlPlane, machines, record } = world;
  const beingCopied = record.controlPlane.pending?.step['endpoints'];
  const inSpec =
    etcdEndpointsOf(controlPlane).includes(endpoint) || (Array.isArray(beingCopied) && beingCopied.includes(endpoint));
  const servers = machines.controlPlane.filter(
    (machine) => machine.adoption !== undefined || (machine.etcdEndpoints?.includes(endpoint) ?? true),
  );
  return [
    ...(inSpec ? [`the ${controlPlane?.kind}'s spec`] : []),
    ...new Set([...servers.map(({ name }) => name), ...usersOfStableEndpoints(world)]),
    ...unknownApiServers(world).map(({ name }) => `the Node ${name}, which has no Machine`),
  ];
}

/** The member is a voter that is published, or that an API server may use. */
export function isInUse({ world, published }: EtcdPool, member: Member | undefined): boolean {
  if (!member || member.learner) return false;
  return published.includes(member.endpoint) || usersOf(world, member).length > 0;
}

/** A wait until every new voter has been healthy for `spec.minReadySeconds`. */
export function waitForMinReady(pool: EtcdPool, message: string): Wait | undefined {
  const { owner, staying, now } = pool;
  const fresh = staying.filter((machine) => isHealthy(machine) && !isPublished(pool, machine));
  const leftMs = Math.max(0, ...fresh.map(({ since }) => since + 1000 * (owner.spec.minReadySeconds ?? 0) - now));
  // Only a reconcile can notice that a member has failed meanwhile, so they keep coming.
  return leftMs > 0 ? wait('Soaking', message, Math.min(leftMs, 5000)) : undefined;
}
