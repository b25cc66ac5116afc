import type { Publication, RotatedKey } from '../../lib/api/rotation.ts';
import type { KeyUser } from './key-user-facts.ts';
import { rotationsOf, type Rotation } from './rotation.ts';
import { purposeOf, trustedKeys } from './trust.ts';
import type { World } from './world.ts';

/**
 * Worker nodes, Pods and token Secrets depend on the cluster's keys too, and nothing says which keys they have. But each
 * takes them when it is created. So Quorate notes since when the cluster has handed out only what the next move needs, and
 * waits until all that is older has gone.
 *
 * | Before   | Key  | What is handed out                                                                |
 * | -------- | ---- | --------------------------------------------------------------------------------- |
 * | `switch` | `ca` | Both CAs, to nodes in `cluster-info` and to Pods in `kube-root-ca.crt`             |
 * | `drop`   | `ca` | Kubelets' certificates from the CA that stays, and only that CA in `cluster-info` |
 * | `drop`   | `sa` | Tokens from the key that stays                                                    |
 */

/** The move for which the workload has to be prepared now. There is none until the control plane is ready for it. */
export function moveToPrepare(world: World, { key, move, waitingFor }: Rotation): Publication['for'] | undefined {
  const hasRun = world.record.controlPlane.initialized || world.machines.controlPlane.length > 0;
  if (!hasRun || waitingFor.length > 0 || (key !== 'ca' && key !== 'sa')) return undefined;
  if (move === 'switch') return key === 'ca' ? move : undefined;
  // Nothing depends on a key that has never signed.
  return move === 'drop' && world.secrets[key]?.rotation?.hasSwitched ? move : undefined;
}

/** Since when the cluster has handed out what the next move needs, if that has been noted. */
export function publishedSince(world: World, rotation: Rotation): number | undefined {
  const { published } = world.secrets[rotation.purpose]?.rotation ?? {};
  return published && published.for === moveToPrepare(world, rotation) ? published.since : undefined;
}

/** Creation times are whole seconds, so what was created in the same second counts as older. */
export const olderThan = <T extends KeyUser>(since: number, users: readonly T[]): T[] =>
  users.filter(({ createdAt }) => createdAt <= since);

/**
 * Which CAs `cluster-info` has to be given, if it has others. It loses the CA that is to be dropped before the control
 * plane does, so that worker nodes need no third replacement to stop trusting it.
 */
export function clusterInfoChange(world: World): 'all' | 'signer' | undefined {
  const { workload, secrets } = world;
  const info = workload.reachable ? workload.clusterInfo : undefined;
  if (!info) return undefined;
  const rotation = rotationsOf(world).find(({ key }) => key === 'ca');
  const cas = rotation && moveToPrepare(world, rotation) === 'drop' ? 'signer' : 'all';
  if (info.isSuperseded) return cas;
  if (!secrets.ca?.rotation) return undefined;
  const trusted = trustedKeys(world, 'ca');
  const wanted = cas === 'all' ? trusted : trusted.slice(0, 1);
  const known = [...trusted, ...secrets.ca.rotation.retired];
  return known.every((key) => info.keys.includes(key) === wanted.includes(key)) ? undefined : cas;
}

/** The fingerprints of the keys that a rotation has dropped. */
export const retiredKeys = (world: World, key: RotatedKey): string[] =>
  world.secrets[purposeOf(world, key)]?.rotation?.retired ?? [];
