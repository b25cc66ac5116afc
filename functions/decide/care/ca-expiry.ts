import type { SecretPurpose } from '../../../lib/api/names.ts';
import type { Scope, World } from '../../observe/world.ts';

/** A machine keeps the certificates of the CAs that it booted with, also once a person has signed those CAs again. */

const CAS: Record<Scope, SecretPurpose[]> = { etcd: ['managed-etcd'], controlPlane: ['ca', 'proxy', 'etcd'] };
// A cluster's CAs are made moments apart. Signing only the first again is not yet worth a rollout.
const MIN_GAIN_MS = 60_000;

/** When the first of the CAs that a new machine would be given expires. */
export function caExpiry({ secrets }: World, scope: Scope): number | undefined {
  const ends = CAS[scope].flatMap((purpose) => secrets[purpose]?.expiresAt ?? []);
  return ends.length > 0 ? Math.min(...ends) : undefined;
}

/** When the machine's own copies expire, if a new machine would be given later ones. */
export function oldCaExpiry(world: World, scope: Scope, machine: string): number | undefined {
  const given = world.record[scope].timers[machine]?.caExpiresAt;
  return given !== undefined && (caExpiry(world, scope) ?? 0) > given + MIN_GAIN_MS ? given : undefined;
}
