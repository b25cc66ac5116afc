import { etcdMode, specEndpoints } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { Timer } from '../../../lib/api/record.ts';
import { etcdRevision } from '../../../lib/api/revision.ts';
import { normalizeEndpoints } from '../../../lib/etcd/endpoints.ts';
import { memoizeByIdentity } from '../../../lib/cache/memoize.ts';
import { isAdopting } from '../../observe/adoption.ts';
import { isReplacing, isSuperseded } from '../../observe/succession.ts';
import type { MachineFacts, Member, World } from '../../observe/world.ts';
import { expiryOf, isDueForRenewal } from '../care/certificates.ts';
import { freezeOf } from '../care/freeze.ts';
import { busyMember } from '../care/keeper.ts';
import { unknownApiServers } from '../control-plane/nodes.ts';
import { wait, type Wait } from '../decision.ts';
import { ISOLATED } from '../shared/outage.ts';
import { departureOrder } from '../shared/placement.ts';
import { hasMoved, isVoter, mayBeMemberOf, memberAt, unmatchedMembers, votersOf } from '../shared/quorum.ts';
import { findStrays, healthOf, hostOf, isHealthy, isNew, isOutdated, oncePerCase, timerOf } from '../shared/roster.ts';
import type { Case, Host, Roster } from '../shared/roster.ts';

export interface EtcdRoster extends Roster<EtcdCluster> {
  /** The machines that the spec wants: up to date, and at most `replicas`. */
  staying: Host[];
  leaving: Host[];
  /** In a restore, the machines of the old etcd. They are not among the hosts. */
  superseded: MachineFacts[];
  published: string[];
  /** Whether one more machine would stay within twice the size of the cluster, to which a restore may add `replicas`. */
  hasRoom: boolean;
}

const revisionOf = memoizeByIdentity(etcdRevision);

export const etcdRoster = oncePerCase(buildRoster);

function buildRoster(subject: Case<EtcdCluster>): EtcdRoster {
  const { world, owner } = subject;
  const replicas = owner.spec.replicas ?? 1;
  const revision = revisionOf(owner.spec);
  const superseded = world.machines.etcd.filter((machine) => isSuperseded(world, machine));
  const hosts = world.machines.etcd.flatMap((each) =>
    superseded.includes(each) ? [] : assess(subject, each, revision),
  );
  const published = publishedEndpoints(world);
  const current = hosts.filter((host) => !host.outdated && !host.deleting);
  // What has been decided weighs most, so that the choice doesn't change half way through.
  const urgency = (host: Host): boolean[] => [
    !isVoter(host),
    host.preferredVictim,
    !published.includes(host.member?.endpoint ?? ''),
    !isHealthy(host),
    host.retiring,
  ];
  const surplus = current.length > replicas ? departureOrder(world, current, urgency).slice(0, -replicas) : [];
  const staying = current.filter((host) => !surplus.includes(host));
  const limit = replicas + Math.max(replicas, published.length, formerSize(world));
  return {
    ...subject,
    replicas,
    revision,
    hosts,
    strays: findStrays(subject, hosts),
    staying,
    leaving: hosts.filter((host) => !staying.includes(host)),
    frozen: freezeOf(subject, hosts),
    superseded,
    published,
    hasRoom:
      superseded.length > 0
        ? hosts.length < replicas || world.machines.etcd.length < limit + replicas
        : hosts.length < limit,
  };
}

const formerSize = ({ record }: World): number => record.etcd.restore?.replaces.endpoints.length ?? 0;

function assess(subject: Case, machine: MachineFacts, revision: string): Host {
  const { membership, record } = subject.world;
  const member = memberAt(membership, machine.addresses);
  const state = stateOf(subject, machine, member);
  const health = healthOf(subject, machine.name, state, machine.deleting, member);
  const booted = machine.addresses.length > 0;
  const waitsItsTurn = state === 'joining' && booted && !machine.founder;
  // A worker that froze while it made a first machine may have finished long after another took its place.
  const falseFounder = machine.founder && !member && (record.etcd.founder ?? machine.name) !== machine.name;
  const expiresAt = expiryOf(subject, machine, [member?.expiresAt]);
  const dated = isOutdated(subject, machine, revision) || isDueForRenewal(subject, machine, expiresAt);
  // A restore leaves no room for a handover, so a change of spec waits for its end.
  const mustServe = isReplacing(subject.world) && member?.learner === false;
  return hostOf(machine, waitsItsTurn ? { state, since: health.since, dead: false } : health, {
    member,
    addresses: machine.addresses,
    outdated: falseFounder || hasMoved(member, machine.addresses) || (dated && !mustServe),
    expiresAt,
    trouble: booted || state === 'sick' ? troubleOf(subject.world, state, member) : machine.bootTrouble,
  });
}

function stateOf(subject: Case, machine: MachineFacts, member: Member | undefined): Timer['state'] {
  const timer = timerOf(subject, machine.name);
  const voted = timer !== undefined && !isNew(timer);
  const { world } = subject;
  if (!world.membership.quorate || machine.addresses.length === 0) {
    // A copy of a Machine whose host has been destroyed since never shows an address again.
    const isGone = world.membership.quorate && !unmatchedMembers(world).some((each) => mayBeMemberOf(machine, each));
    if (voted && isGone) return 'sick';
    return voted ? 'unknown' : (timer?.state ?? 'joining');
  }
  if (member?.learner) return 'learning';
  if (member && !member.healthy && (member.seenByPeers || member.id === busyMember(subject.world))) return 'unknown';
  if (member) return member.healthy ? 'healthy' : 'sick';
  // One that has lost its membership has data that would keep it from joining again.
  return voted ? 'sick' : 'joining';
}

function troubleOf({ membership }: World, state: Timer['state'], member: Member | undefined): string | undefined {
  if (member?.learner) return member.healthy ? 'its learner is catching up' : 'its learner has not started';
  if (state === 'sick' && !member) return 'it is no longer a member';
  if (member?.isolated) return ISOLATED;
  return state === 'sick' || member?.seenByPeers || !membership.quorate ? membership.trouble : undefined;
}

/** The record's. After its loss, those that were last reported or handed over, as far as they are voters. */
export function publishedEndpoints(world: World): string[] {
  const { record, etcdCluster, controlPlane, membership } = world;
  if (record.etcd.endpoints.length > 0) return record.etcd.endpoints;
  if (record.etcd.restore?.phase === 'building' || record.etcd.restore?.phase === 'abandoned') return [];
  if (isAdopting(world)) return [];
  const reported = etcdCluster?.status?.endpoints;
  if (!membership.quorate) return reported ?? [];
  const taken = controlPlane && etcdMode(controlPlane.spec) === 'managed' ? specEndpoints(controlPlane.spec) : [];
  const voters = votersOf(membership).map(({ endpoint }) => endpoint);
  const known = (reported ?? taken).filter((endpoint) => voters.includes(endpoint));
  // An adopted etcd has had clients all along.
  return known.length === 0 && etcdCluster?.spec.adopt && !record.etcd.restore ? normalizeEndpoints(voters) : known;
}

export function endpointsOf(hosts: readonly Host[]): string[] {
  return normalizeEndpoints(hosts.flatMap((host) => host.member?.endpoint ?? []));
}

/** Who may give `member`'s endpoint to an API server, or has done so. A Machine that doesn't say, or has yet to be adopted, may use any. */
export function usersOf(world: World, { endpoint }: Member): string[] {
  const { controlPlane, machines, record } = world;
  const copying = record.controlPlane.pending?.step['endpoints'];
  const inSpec =
    (controlPlane !== undefined && specEndpoints(controlPlane.spec).includes(endpoint)) ||
    (Array.isArray(copying) && copying.includes(endpoint));
  const servers = machines.controlPlane.filter(
    (machine) => machine.candidate !== undefined || (machine.etcdEndpoints?.includes(endpoint) ?? true),
  );
  return [
    ...(inSpec ? [`the ${controlPlane?.kind}'s spec`] : []),
    ...servers.map(({ name }) => name),
    ...unknownApiServers(world).map(({ name }) => `the Node ${name}, which has no Machine`),
  ];
}

export function isProtected({ world, published }: EtcdRoster, member: Member | undefined): boolean {
  if (!member || member.learner) return false;
  return published.includes(member.endpoint) || usersOf(world, member).length > 0;
}

/** How much longer the youngest voter among those that stay has to prove itself. */
export function soakLeft({ owner, staying, published, now }: EtcdRoster): number {
  const fresh = staying.filter((host) => isHealthy(host) && !published.includes(host.member?.endpoint ?? ''));
  return Math.max(0, ...fresh.map(({ since }) => since + 1000 * (owner.spec.minReadySeconds ?? 0) - now));
}

/** A member has to stay healthy meanwhile, and only a pass can see that it does not. */
export const soaking = (message: string, leftMs: number): Wait => wait('Soaking', message, Math.min(leftMs, 5000));

/** All that the spec asks for vote. */
export function isComplete({ staying, replicas }: EtcdRoster): boolean {
  return staying.length === replicas && staying.every(isVoter);
}
