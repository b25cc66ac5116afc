import type { SecretPurpose } from '../../lib/api/names.ts';
import { ROTATED_KEYS, TRUST_ANNOTATION, type RotatedKey } from '../../lib/api/rotation.ts';
import type { MachineFacts, Scope, World } from './world.ts';

/** Which keys a machine was given. It reads the CAs that it trusts only when it boots, so that never changes. */

/** The key that signed for a machine comes first. During a rotation, the machine trusts a second one too. */
export type Trust = string[];

/** A Machine names a key by the start of its fingerprint. */
export const shortName = (fingerprint: string): string => fingerprint.slice(0, 16);

export const purposeOf = ({ etcd }: Pick<World, 'etcd'>, key: RotatedKey): SecretPurpose =>
  key === 'etcd' ? etcd.caSecret : key;

/** The keys that the machines of a pool are given. */
export function keysUsedBy({ etcd }: World, scope: Scope): readonly RotatedKey[] {
  return scope === 'etcd' ? ['etcd'] : ROTATED_KEYS.filter((key) => key !== 'etcd' || etcd.mode !== 'unmanaged');
}

/** What a machine would be given now. It is empty if the Secret can't be used. */
export function presentTrust(world: World, key: RotatedKey): Trust {
  return trustedKeys(world, key).map(shortName);
}

/** The fingerprints of the keys in the Secret, with the one that signs first. */
export function trustedKeys(world: World, key: RotatedKey): string[] {
  const { fingerprint, rotation } = world.secrets[purposeOf(world, key)] ?? {};
  if (fingerprint === undefined) return [];
  if (!rotation?.next) return [fingerprint];
  return [fingerprint, fingerprint === rotation.key ? rotation.next.key : rotation.key];
}

/** The annotation looks like `etcd=1a2b+3c4d,ca=5e6f`. */
export function notedTrust({ annotations }: Pick<MachineFacts, 'annotations'>, key: RotatedKey): Trust | undefined {
  const entry = annotations[TRUST_ANNOTATION]?.split(',').find((each) => each.startsWith(`${key}=`));
  return entry?.slice(key.length + 1).split('+');
}

/**
 * Quorate annotates the Machines that it creates. It annotates all others just before it changes the Secret, so one
 * without the annotation was created since the last change.
 */
export const trustOf = (world: World, machine: Pick<MachineFacts, 'annotations'>, key: RotatedKey): Trust =>
  notedTrust(machine, key) ?? presentTrust(world, key);

function annotationFor(trustIn: (key: RotatedKey) => Trust | undefined): string {
  return ROTATED_KEYS.flatMap((key) => (trustIn(key)?.length ? `${key}=${trustIn(key)?.join('+')}` : [])).join(',');
}

/** The annotation for a new machine. */
export const trustAnnotation = (world: World, keys: readonly RotatedKey[]): string =>
  annotationFor((key) => (keys.includes(key) ? presentTrust(world, key) : undefined));

/** A Machine's annotation, with one key's entry replaced. */
export const withTrust = (machine: MachineFacts, key: RotatedKey, trust: Trust): string =>
  annotationFor((each) => (each === key ? trust : notedTrust(machine, each)));

/** A key that a person has changed by hand replaces no machine, because new machines might not work with the old. */
export function hasOtherTrust(world: World, machine: Pick<MachineFacts, 'annotations'>, key: RotatedKey): boolean {
  const { fingerprint, rotation } = world.secrets[purposeOf(world, key)] ?? {};
  if (!rotation || (fingerprint !== rotation.key && fingerprint !== rotation.next?.key)) return false;
  return trustOf(world, machine, key).join() !== presentTrust(world, key).join();
}

/** Whether a rotation needs the machine replaced. */
export function predatesRotationPhase(world: World, scope: Scope, machine: MachineFacts): boolean {
  // While the members are replaced, the API servers wait for their new endpoints, which saves them a rollout.
  const waitsForMembers = (key: RotatedKey): boolean =>
    key === 'etcd' && scope !== 'etcd' && world.machines.etcd.some((each) => hasOtherTrust(world, each, key));
  return keysUsedBy(world, scope).some((key) => hasOtherTrust(world, machine, key) && !waitsForMembers(key));
}
