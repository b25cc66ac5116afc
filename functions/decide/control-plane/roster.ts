import { etcdMode, type ControlPlane, type EtcdMode } from '../../../lib/api/control-plane.ts';
import type { Timer } from '../../../lib/api/record.ts';
import { controlPlaneRevision } from '../../../lib/api/revision.ts';
import { memoizeByIdentity } from '../../../lib/cache/memoize.ts';
import type { MachineFacts, Member, NodeFacts, World } from '../../observe/world.ts';
import { expiryOf, isDueForRenewal, assumedExpiry } from '../care/certificates.ts';
import { freezeOf } from '../care/freeze.ts';
import { busyMember, isEtcdImpaired } from '../care/keeper.ts';
import { ISOLATED, isolatedMembers } from '../shared/outage.ts';
import { hasMoved, memberAt, votersOf } from '../shared/quorum.ts';
import { findStrays, healthOf, hostOf, isHealthy, isNew, isOutdated, oncePerCase, timerOf } from '../shared/roster.ts';
import type { Case, Host, Roster } from '../shared/roster.ts';
import { nodeOf } from './nodes.ts';

export interface ControlPlaneRoster extends Roster<ControlPlane> {
  mode: EtcdMode;
  /** Stacked etcd whose CA Quorate doesn't have. Members can't be seen, so no machine that may hold one is removed. */
  blind: boolean;
  /** The API has served at least once. */
  initialized: boolean;
  /** The hosts that are not being deleted. */
  live: Host[];
}

const revisionOf = memoizeByIdentity(controlPlaneRevision);

export const controlPlaneRoster = oncePerCase(buildRoster);

function buildRoster(subject: Case<ControlPlane>): ControlPlaneRoster {
  const { world, owner } = subject;
  const mode = etcdMode(owner.spec);
  const blind = mode === 'stacked' && world.secrets.etcd === undefined;
  const revision = revisionOf(owner.spec);
  const hosts = world.machines.controlPlane.map((machine): Host => {
    const node = nodeOf(world, machine);
    const addresses = [...machine.addresses, ...(node?.addresses ?? [])];
    const member = mode === 'stacked' ? memberAt(world.membership, addresses) : undefined;
    const { state, trouble } = diagnose(subject, machine, node, member, blind);
    const health = healthOf(subject, machine.name, state, machine.deleting, member);
    const served = mode === 'stacked' && !blind ? [node?.expiresAt, member?.expiresAt] : [node?.expiresAt];
    const expiresAt = expiryOf(subject, machine, served) ?? assumedExpiry(subject, machine, health);
    const dated = isOutdated(subject, machine, revision) || isDueForRenewal(subject, machine, expiresAt);
    const outdated = hasMoved(member, addresses) || dated;
    return hostOf(machine, health, { addresses, member, trouble, outdated, expiresAt });
  });
  return {
    ...subject,
    mode,
    blind,
    initialized: isInitialized(world, mode),
    replicas: owner.spec.replicas ?? 1,
    revision,
    hosts,
    live: hosts.filter((host) => !host.deleting),
    strays: mode === 'stacked' ? findStrays(subject, hosts) : [],
    frozen: freezeOf(subject, hosts),
  };
}

/** Oldest first. */
export function readyServers(world: World, now: number): Host[] {
  const owner = world.controlPlane;
  return owner ? controlPlaneRoster({ world, scope: 'controlPlane', owner, now }).hosts.filter(isHealthy) : [];
}

function isInitialized({ record, cluster, controlPlane, workload, machines }: World, mode: EtcdMode): boolean {
  // A first machine may come up just after it was given up. It takes its etcd along, and the next has to start anew.
  const doomed = mode === 'stacked' && machines.controlPlane.every(({ deleting, hooked }) => deleting && !hooked);
  return (
    record.controlPlane.initialized ||
    [cluster, controlPlane].some((object) => object?.status?.initialization?.controlPlaneInitialized) ||
    (workload.reachable && workload.kubeadmConfig !== undefined && !doomed)
  );
}

/** A machine is called sick only on evidence against that machine. Lost contact, or a sick etcd, is none. */
function diagnose(
  subject: Case<ControlPlane>,
  machine: MachineFacts,
  node: NodeFacts | undefined,
  member: Member | undefined,
  blind: boolean,
): { state: Timer['state']; trouble?: string } {
  const { membership, workload } = subject.world;
  const mode = etcdMode(subject.owner.spec);
  const booted = machine.providerId !== undefined;
  const timer = timerOf(subject, machine.name);
  const wasUp = timer ? !isNew(timer) : booted;
  const down = (evidence: boolean, trouble: string | undefined): ReturnType<typeof diagnose> => ({
    state: wasUp ? (evidence ? 'sick' : 'unknown') : 'joining',
    trouble: booted ? trouble : machine.bootTrouble,
  });

  if (mode !== 'unmanaged' && !blind && !membership.quorate) return down(false, membership.trouble);
  if (mode === 'managed' && isCutOff(subject.world, machine)) return down(true, 'all its etcd members are gone');
  if (member?.isolated) return down(true, ISOLATED);
  const isolated = isolatedMembers(subject.world);
  if (!workload.reachable) {
    const isDown = mode !== 'stacked' && isolated === undefined && isKnownDown(subject.world, machine);
    return down(isDown, isolated ?? workload.trouble);
  }
  const blameless = isEtcdImpaired(subject.world) || isolated !== undefined;
  if (!node) return down(!blameless, 'it has no Node');
  if (node.trouble !== undefined) return down(!blameless, isolated ?? node.trouble);
  if (mode !== 'stacked' || blind) return { state: 'healthy' };
  if (!member) return down(true, 'it has no etcd member');
  if (member.learner) return down(true, 'its etcd member is still a learner');
  if (member.seenByPeers) return down(false, membership.trouble);
  return member.healthy
    ? { state: 'healthy' }
    : down(member.id !== busyMember(subject.world), 'its etcd member does not answer');
}

/** While the API is out of reach. Workers often can't dial machines, so for the only one its provider's word will do. */
export function isKnownDown({ workload, machines }: World, machine: MachineFacts): boolean {
  if (workload.reachable) return false;
  return workload.refusing.includes(machine.name) || (machines.controlPlane.length === 1 && machine.infrastructureDown);
}

export function isCutOff({ membership }: World, { etcdEndpoints }: MachineFacts): boolean {
  return etcdEndpoints !== undefined && !votersOf(membership).some(({ endpoint }) => etcdEndpoints.includes(endpoint));
}
