import { DEFAULT_LIFETIME_SECONDS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { Timer } from '../../lib/api/record.ts';
import { RENEWED_AFTER, type MemberCertificate } from '../../lib/etcd/api.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { isOfOldEtcd, type Member, type Membership, type Route } from './etcd.ts';
import { addressForNewMember, healthyVotersOf, memberAt, votersOf } from './members.ts';
import { isNew, timerOf, type Health, type PoolContext } from './pool.ts';
import type { MachineFacts, World } from './world.ts';

/**
 * An external member makes its own key. It asks for its first certificate with a message in etcd, which it signs with the
 * key of its boot certificate. Quorate leaves that certificate there too, and later each renewal.
 */

// Messages that nobody expects are looked for in the first minute of every ten.
const SWEEP_PERIOD_MS = 600_000;
const SWEEP_MS = 60_000;

export const bootCertificateOf = ({ annotations }: MachineFacts): string | undefined =>
  annotations[ANNOTATION.bootCertificate];

/** Any other machine was given the CA's key, signed its own certificates, and is replaced to renew them. */
export const makesOwnKey = (machine: MachineFacts): boolean => bootCertificateOf(machine) !== undefined;

export const acceptedKeyOf = ({ annotations }: MachineFacts): string | undefined => annotations[ANNOTATION.memberKey];

export const lifetimeSecondsOf = (etcdCluster: EtcdCluster | undefined): number =>
  etcdCluster?.spec.certificates?.lifetimeSeconds ?? DEFAULT_LIFETIME_SECONDS;

/**
 * A member that serves a boot certificate or an expired one is not healthy, but it may have a quorum. Connections between
 * peers outlast their certificates.
 */
export function messageRoute(etcd: Membership): Route | undefined {
  const voters = healthyVotersOf(etcd);
  return (
    voters.find(({ leader }) => leader) ??
    voters[0] ??
    votersOf(etcd).find(({ booting, expired }) => booting || expired)
  )?.route;
}

export function expectsMessages(world: World, now: number): boolean {
  const { record, etcd, machines } = world;
  const own = machines.etcd.filter((machine) => makesOwnKey(machine) && !isOfOldEtcd(world, machine));
  if (etcd.scope !== 'etcd' || own.length === 0) return false;
  const awaitsCertificate = ({ name, addresses }: MachineFacts): boolean => {
    const [served, timer] = [memberAt(etcd, addresses)?.certificate, record.etcd.timers[name]];
    return served ? renewalTimeOf(world, served) <= now : !timer || isNew(timer);
  };
  return record.etcd.hasMessages === true || now % SWEEP_PERIOD_MS < SWEEP_MS || own.some(awaitsCertificate);
}

/** If the spec's lifetime has been shortened, it waits until a new certificate would outlast this one. */
function renewalTimeOf({ etcdCluster }: World, { notBefore, notAfter }: MemberCertificate): number {
  const lifetime = Math.min(notAfter - notBefore, 1000 * lifetimeSecondsOf(etcdCluster));
  return Math.round(notAfter - lifetime * (1 - RENEWED_AFTER));
}

export type Renewal = Pick<Timer, 'renewAt' | 'renewingSince'>;

/** The record stands in for a member that can't be reached. */
export function renewalOf(context: PoolContext, machine: MachineFacts, member: Member | undefined): Renewal {
  if (!makesOwnKey(machine)) return {};
  const { world, now } = context;
  const timer = timerOf(context, machine.name);
  const renewAt = member?.certificate ? renewalTimeOf(world, member.certificate) : timer?.renewAt;
  if (renewAt === undefined || now < renewAt || machine.paused) return { renewAt };
  return { renewAt, renewingSince: timer?.renewingSince ?? (world.etcd.hasQuorum ? now : undefined) };
}

/**
 * A machine that does not take its renewal is replaced half way to the expiry. That is counted from when Quorate could
 * first offer one, so that after a long pause a machine is still renewed in place.
 */
export function hasMissedRenewal({ renewingSince }: Renewal, expiresAt: number | undefined, now: number): boolean {
  return renewingSince !== undefined && expiresAt !== undefined && now >= (renewingSince + expiresAt) / 2;
}

/** Whether etcd holds a certificate that this machine would install, and that is for this key and address. */
export function isOffered(
  { etcd }: World,
  { name }: MachineFacts,
  wanted: { publicKey: string | undefined; address: string; outlasts: number },
): boolean {
  const endpoint = clientUrl(wanted.address);
  return (etcd.messages ?? []).some(
    ({ message, certificate }) =>
      message.name === name &&
      certificate !== undefined &&
      certificate.publicKey === wanted.publicKey &&
      certificate.notAfter > wanted.outlasts &&
      certificate.hosts.some((host) => clientUrl(host) === endpoint),
  );
}

/** The address that a machine's first certificate must have: its member's, or the one that its member will get. */
export function memberAddressOf(world: World, { addresses }: MachineFacts): string | undefined {
  const member = memberAt(world.etcd, addresses);
  if (!member) return addressForNewMember(world, addresses);
  return addresses.find((address) => clientUrl(address) === member.endpoint);
}

/** A machine that has not joined yet has its certificate, or can fetch it from etcd. */
export function hasFirstCertificate({ world, now }: PoolContext, machine: MachineFacts): boolean {
  if (!makesOwnKey(machine)) return true;
  const address = memberAddressOf(world, machine);
  return (
    address !== undefined && isOffered(world, machine, { publicKey: acceptedKeyOf(machine), address, outlasts: now })
  );
}

/** Without a request that has been accepted, a machine can't join once its boot certificate has expired. */
export function withBootDeadline({ now }: PoolContext, { bootExpiresAt }: MachineFacts, health: Health): Health {
  if (bootExpiresAt === undefined || health.state !== 'joining') return health;
  const deadline = Math.min(bootExpiresAt, health.deadline ?? Infinity);
  return { ...health, deadline, dead: now >= deadline };
}

/** What keeps a machine that has not joined from having a certificate, unless that is a problem with its boot. */
export function whyWithoutCertificate(
  context: PoolContext,
  machine: MachineFacts,
  member: Member | undefined,
): string | undefined {
  const { world, now } = context;
  const { messages, messagesUnreadable } = world.etcd;
  const { bootExpiresAt = Infinity, name, addresses } = machine;
  if (!makesOwnKey(machine) || member?.certificate) return undefined;
  if (bootExpiresAt <= now)
    return `its boot certificate expired at ${timestamp(bootExpiresAt)}, before it got a certificate of its own`;
  if (addresses.length === 0 || hasFirstCertificate(context, machine))
    return member?.booting ? 'it has not installed the certificate that Quorate has signed' : undefined;
  // One failed read must not start the deadline of a machine that has its certificate and waits for its turn.
  if (!messages)
    return messagesUnreadable && !acceptedKeyOf(machine)
      ? "Quorate can't read etcd's roles, where it leaves its request"
      : undefined;
  const hasAsked = messages.some(({ message, request }) => request && message.name === name);
  return hasAsked ? 'its certificate has not been signed yet' : 'it has not asked for its certificate';
}
