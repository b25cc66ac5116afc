import { ANNOTATION } from '../../../lib/api/names.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { namesOf, type Decision } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { makesOwnKey } from '../../model/member-certificates.ts';
import { holdersOf } from '../../model/rotation.ts';
import { notedTrust, shortName, trustedKeys } from '../../model/trust.ts';
import type { MachineFacts, World } from '../../model/world.ts';

/**
 * Earlier releases of Quorate, and etcdadm, put the key of etcd's CA in each etcd machine's bootstrap data. Copies of that
 * outlive the machine, so the CA is noted, and is reported for as long as the cluster trusts it.
 */

export const machinesGivenCaKey = ({ machines }: World): MachineFacts[] =>
  machines.etcd.filter((machine) => (machine.ours || machine.orphaned) && !makesOwnKey(machine));

function isTrusted(world: World, fingerprint: string): boolean {
  const inSecret = trustedKeys(world, 'etcd');
  // While the Secret can't be read, nothing shows that the CA has been rotated.
  if (inSecret.length === 0 || inSecret.includes(fingerprint)) return true;
  return holdersOf(world, 'etcd').some((machine) => notedTrust(machine, 'etcd')?.includes(shortName(fingerprint)));
}

function isNoted({ world, owner }: EtcdPool): boolean {
  const noted = owner.metadata.annotations?.[ANNOTATION.exposedCa];
  return noted !== undefined && isTrusted(world, noted);
}

export function noteExposedCa(pool: EtcdPool): Decision {
  const { world } = pool;
  const fingerprint = world.secrets['managed-etcd']?.fingerprint;
  // Only members that answer prove that the Secret holds the CA whose key they were given.
  if (!fingerprint || !world.etcd.members.length || machinesGivenCaKey(world).length === 0) return undefined;
  return isNoted(pool) ? undefined : { step: 'note-exposed-ca', fingerprint };
}

export function caKeyProtected(pool: EtcdPool): ConditionState {
  const type = 'CAKeyProtected';
  const given = machinesGivenCaKey(pool.world);
  if (given.length === 0 && !isNoted(pool)) return { type, holds: true, reason: 'Protected' };
  const [reason, whom] =
    given.length > 0 ? ['KeyOnMachines', namesOf(given)] : ['RotationNeeded', 'machines that are now gone'];
  const remedy = `Rotate the CA with \`quorate rotate ${pool.world.key.name} --ca etcd\`.`;
  return { type, holds: false, reason, message: `The key of etcd's CA was given to ${whom}. ${remedy}` };
}
