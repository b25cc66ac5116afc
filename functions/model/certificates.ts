import type { ControlPlane } from '../../lib/api/control-plane.ts';
import { CERTIFICATE_DAYS } from '../../lib/api/kubeadm-config.ts';
import type { SecretPurpose } from '../../lib/api/names.ts';
import type { Timer } from '../../lib/api/record.ts';
import { timerOf, type PoolContext } from './pool.ts';
import type { MachineFacts, Scope, World } from './world.ts';

/** When a machine's certificates expire, and when they are due for renewal. */

const DAY_MS = 86_400_000;
const CAS: Record<Scope, SecretPurpose[]> = { etcd: ['managed-etcd'], controlPlane: ['ca', 'proxy', 'etcd'] };
const RENEWAL_SHARE = 2 / 3;
// A cluster's CAs are created moments apart, so signing only the first of them again gains too little for a rollout.
const MIN_GAIN_MS = 60_000;

/** The earliest expiry among the certificates that a machine serves. The record stands in for one that can't be read. */
export function servedExpiry(
  context: PoolContext,
  { name }: MachineFacts,
  served: (number | undefined)[],
): number | undefined {
  const remembered = timerOf(context, name)?.expiresAt;
  const earliest = Math.min(...served.map((time) => time ?? remembered ?? Infinity));
  return earliest === Infinity ? undefined : earliest;
}

/** If an API server's certificate could not be read for a day, it is taken to have the lifetime that kubeadm gives. */
export function assumedExpiry(
  { owner, now }: PoolContext<ControlPlane>,
  { createdAt }: MachineFacts,
  health: Timer,
): number | undefined {
  if (health.state !== 'healthy' || now < health.since + DAY_MS) return undefined;
  const days = owner.spec.kubeadmConfigSpec?.clusterConfiguration?.certificateValidityPeriodDays ?? CERTIFICATE_DAYS;
  return createdAt + DAY_MS * days;
}

/** When the first of the CAs that a new machine would be given expires. */
export function caExpiry({ secrets }: World, scope: Scope): number | undefined {
  const ends = CAS[scope].flatMap((purpose) => secrets[purpose]?.expiresAt ?? []);
  return ends.length > 0 ? Math.min(...ends) : undefined;
}

/** A machine keeps the CA certificates that it booted with. This is when they expire, if a new machine would get later ones. */
export function oldCaExpiry(world: World, scope: Scope, machine: string): number | undefined {
  const given = world.record[scope].timers[machine]?.caExpiresAt;
  return given !== undefined && (caExpiry(world, scope) ?? 0) > given + MIN_GAIN_MS ? given : undefined;
}

/**
 * When a machine is replaced to renew its own certificates. `spec.rollout.before` is disregarded for one whose certificates
 * never lasted that long, because its replacement might be due at once too.
 */
export function renewalTime(
  { owner }: Pick<PoolContext, 'owner'>,
  { createdAt }: Pick<MachineFacts, 'createdAt'>,
  expiresAt = Infinity,
): number {
  const days = owner.kind === 'ControlPlane' ? owner.spec.rollout?.before?.certificatesExpiryDays : undefined;
  const chosen = expiresAt - DAY_MS * (days ?? NaN);
  return chosen > createdAt ? chosen : createdAt + (expiresAt - createdAt) * RENEWAL_SHARE;
}

/**
 * Whether `share` of the time from the machine's creation to `expiresAt` has passed. The certificate's own start is of no
 * use, because kubeadm copies it from the CA.
 */
export function isDueForRenewal(
  { now }: PoolContext,
  { createdAt }: Pick<MachineFacts, 'createdAt'>,
  expiresAt = Infinity,
  share = RENEWAL_SHARE,
): boolean {
  return now >= createdAt + (expiresAt - createdAt) * share;
}
