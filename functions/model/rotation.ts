import type { SecretPurpose } from '../../lib/api/names.ts';
import {
  ROTATED_KEYS,
  type RotatedKey,
  type RotationPhase,
  type RotationRequest,
  type RotationRequests,
} from '../../lib/api/rotation.ts';
import { hasOtherTrust, keysUsedBy, presentTrust, purposeOf, trustOf } from './trust.ts';
import { managedControlPlane, type MachineFacts, type Scope, type World } from './world.ts';

/**
 * Where the rotation of each key stands. All of it follows from the spec, the key's Secret and the Machines.
 *
 * Each machine has to trust the key that signed for every other. So the Secret changes in three moves, and the machines
 * are replaced after each: `begin` adds a key, `switch` makes the other key the one that signs, once all machines trust
 * it, and `drop` removes the key that does not sign, once it has signed for no machine. Taking a rotation back is the same
 * `switch` and `drop`, towards the old key.
 */
export type Move = 'begin' | 'switch' | 'drop';

export interface Rotation {
  key: RotatedKey;
  purpose: SecretPurpose;
  /** The object whose spec asks for it. */
  scope: Scope;
  request?: RotationRequest;
  /** The generation that the key has. */
  generation: number;
  phase: RotationPhase;
  /** The next change to the Secret. There is none in the last phase. */
  move?: Move;
  /** The names of the Machines that have to be gone before that change, or before the last phase is over. */
  waitingFor: string[];
}

export const scopeOfKey = ({ etcd }: Pick<World, 'etcd'>, key: RotatedKey): Scope =>
  key === 'etcd' ? etcd.scope : 'controlPlane';

export function requestsOf(world: Pick<World, 'controlPlane' | 'etcdCluster'>, isStacked: boolean): RotationRequests {
  const own = managedControlPlane(world)?.spec.rotation;
  return { ...own, etcd: (isStacked ? own : world.etcdCluster?.spec.rotation)?.etcd };
}

/** The machines that were given a key, with those that are booting or being deleted. */
export function holdersOf(world: World, key: RotatedKey): MachineFacts[] {
  const { etcd, controlPlane } = world.machines;
  if (key !== 'etcd') return controlPlane;
  return keysUsedBy(world, 'controlPlane').includes(key) ? [...etcd, ...controlPlane] : etcd;
}

/** One for each key whose rotation has been asked for, now or earlier. */
export function rotationsOf(world: World): Rotation[] {
  const requests = requestsOf(world, world.etcd.mode === 'stacked');
  return ROTATED_KEYS.flatMap((key) => rotationOf(world, key, requests[key]) ?? []);
}

function rotationOf(world: World, key: RotatedKey, request: RotationRequest | undefined): Rotation | undefined {
  const [purpose, scope] = [purposeOf(world, key), scopeOfKey(world, key)];
  const { fingerprint, rotation: state } = world.secrets[purpose] ?? {};
  const wanted = request?.generation ?? 0;
  const hasOwner = scope === 'etcd' || managedControlPlane(world) !== undefined;
  if (!hasOwner || fingerprint === undefined || (!state && wanted === 0)) return undefined;
  const generation = state?.generation ?? 0;
  const at = (phase: RotationPhase, move?: Move, holdsUp?: (machine: MachineFacts) => boolean): Rotation => {
    const waitingFor = holdsUp ? holdersOf(world, key).filter(holdsUp) : [];
    return { key, purpose, scope, request, generation, phase, move, waitingFor: waitingFor.map(({ name }) => name) };
  };
  if (!state?.next) {
    const last = at(state?.takenBack ? 'DropNew' : 'DropOld', undefined, (each) => hasOtherTrust(world, each, key));
    if (last.waitingFor.length > 0) return last;
    return wanted > generation ? at('Pending', 'begin') : at('Complete');
  }
  const [signer, other = ''] = presentTrust(world, key);
  const lacksOther = (machine: MachineFacts): boolean => !trustOf(world, machine, key).includes(other);
  const isSignedByOther = (machine: MachineFacts): boolean => trustOf(world, machine, key)[0] !== signer;
  const signsWithNew = fingerprint === state.next.key;
  if (wanted >= state.next.generation)
    return signsWithNew ? at('SignWithNew', 'drop', isSignedByOther) : at('TrustBoth', 'switch', lacksOther);
  return signsWithNew ? at('SignWithOld', 'switch', lacksOther) : at('SignWithOld', 'drop', isSignedByOther);
}
