import { etcdEndpointsOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { KEY_TITLES, type RotatedKey } from '../../../lib/api/rotation.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { findCondition, parseTime, timestamp } from '../../../lib/kube/objects.ts';
import type { ControlPlanePool, KubeadmPool } from '../../model/api-server-pool.ts';
import { firstOf, isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isEtcdClusterBehind } from '../../model/embedded-etcd.ts';
import { etcdMayExist, managedPools, type EtcdPool } from '../../model/etcd-pool.ts';
import { runsMembers } from '../../model/etcd.ts';
import { unknownApiServers } from '../../model/nodes.ts';
import { pauseOf, type PoolContext } from '../../model/pool.ts';
import { holdersOf, rotationsOf, type Move, type Rotation } from '../../model/rotation.ts';
import type { Step } from '../../model/step.ts';
import { hasOtherTrust, notedTrust } from '../../model/trust.ts';
import { ownerOf, type MachineFacts, type World } from '../../model/world.ts';
import { prepareWorkload, requireLocalKubelets } from './workload.ts';

/** When a rotation may make its next move. The rollout that follows each move is an ordinary one. */

type AnyPool = EtcdPool | ControlPlanePool;

/** The Secrets that Quorate has to issue again whenever a key's Secret changes. */
const derivedFrom = (purpose: SecretPurpose): SecretPurpose[] =>
  purpose === 'managed-etcd' ? ['etcd', 'apiserver-etcd-client'] : purpose === 'ca' ? ['kubeconfig'] : [];

const ownRotations = ({ world, scope }: PoolContext): Rotation[] =>
  rotationsOf(world).filter((rotation) => rotation.scope === scope);

function moveStep({ key, generation, request }: Rotation, move: Move | 'number'): Step {
  return { step: 'rotate-key', key, move, generation: request?.generation ?? generation };
}

/**
 * A new cluster's keys count as the generation that its spec names, so that a manifest can be used again. A key that the
 * spec supplies takes the place of the first one at once. The keys of a backup are old, and are rotated like any others.
 */
export function prepareNewCluster(pool: AnyPool): Decision {
  const { world, machines, now } = pool;
  const rotation = ownRotations(pool).find(({ move }) => move);
  if (!rotation?.move || machines.length > 0 || world.etcd.initialBackup !== undefined) return undefined;
  if (world.record.etcd.restore || (pool.kind === 'dedicated' ? etcdMayExist(pool) : pool.initialized))
    return undefined;
  if (rotation.move === 'begin' && !rotation.request?.secretRef) return moveStep(rotation, 'number');
  return whyRotationWaits(world, rotation, now) ?? moveStep(rotation, rotation.move);
}

/** It comes before the rules that create machines, so all the keys that can move do so before a rollout begins. */
export function advanceRotations(pool: AnyPool): Decision[] {
  const { world, now } = pool;
  return ownRotations(pool).map((rotation) =>
    rotation.move && !whyRotationWaits(world, rotation, now) ? moveStep(rotation, rotation.move) : undefined,
  );
}

/** The steps in the workload cluster that a move needs first. */
export function prepareWorkloads(pool: ControlPlanePool): Decision[] {
  const { world, now } = pool;
  return ownRotations(pool)
    .filter((rotation) => !findOwnObstacle(world, rotation, now))
    .map((rotation) => prepareWorkload(world, rotation, now))
    .filter(isStep);
}

/** It is asked last, because a rotation mostly waits for a rollout, whose own waits say more. */
export function reportRotations(pool: AnyPool): Decision {
  const { world, now } = pool;
  // A key that waits only for another would hide why that one waits.
  const waits = [findObstacle, awaitCompanions].flatMap((ask) =>
    ownRotations(pool).map((each) => ask(world, each, now)),
  );
  return firstOf(waits);
}

export function whyRotationWaits(world: World, rotation: Rotation, now: number): Wait | undefined {
  return findObstacle(world, rotation, now) ?? awaitCompanions(world, rotation, now);
}

const waitAs = (reason: Wait['wait'], key: RotatedKey, why: string, afterMs = 2000): Wait =>
  wait(reason, `The rotation of ${KEY_TITLES[key]} ${why}`, afterMs);

function findObstacle(world: World, rotation: Rotation, now: number): Wait | undefined {
  const next = findOwnObstacle(world, rotation, now) ?? prepareWorkload(world, rotation, now);
  return isStep(next)
    ? waitAs('Rotating', rotation.key, 'is preparing the workload cluster for its next phase.')
    : next;
}

/** An obstacle among the Secrets and the machines that Quorate manages. */
function findOwnObstacle(world: World, rotation: Rotation, now: number): Wait | undefined {
  const { key, move, waitingFor } = rotation;
  if (waitingFor.length > 0) return waitAs('Rotating', key, `waits until ${waitingFor.join(', ')} have been replaced.`);
  if (!move) return undefined;
  return (
    requireUsableSecrets(world, rotation) ??
    requireLocalKubelets(world, rotation) ??
    awaitEndOfPause(world, rotation, now) ??
    requireKnownHolders(world, rotation, now) ??
    awaitSteadyMachines(world, rotation, now)
  );
}

/** Keys that are in the same phase move together, so that they go on sharing their rollouts. */
function awaitCompanions(world: World, { key, phase, move }: Rotation, now: number): Wait | undefined {
  if (!move || phase === 'Pending' || phase === 'SignWithOld') return undefined;
  const slower = rotationsOf(world).find((other) => other.phase === phase && findObstacle(world, other, now));
  return slower && waitAs('Rotating', key, `waits for that of ${KEY_TITLES[slower.key]}, to share a rollout with it.`);
}

/** A rotation starts only if Quorate can finish it without a person (invariant 11). */
function requireUsableSecrets(world: World, { key, purpose, move, request }: Rotation): Wait | undefined {
  const blocked = (why: string): Wait => waitAs('RotationBlocked', key, why, 5000);
  const problem = move === 'begin' ? world.suppliedKeyProblems?.[key] : undefined;
  if (problem !== undefined) return blocked(`can't use the Secret ${request?.secretRef?.name}: ${problem}.`);
  const nameOf = (each: SecretPurpose): string => secretName(world.key.name, each);
  const fixed = [purpose, ...derivedFrom(purpose)].find((each) => world.secrets[each]?.immutable);
  if (fixed) return blocked(`has to change the Secret ${nameOf(fixed)}. Create that again without \`immutable\`.`);
  const supplied = derivedFrom(purpose).find((each) => world.secrets[each]?.ours === false);
  if (!supplied) return undefined;
  return blocked(
    `has to change the Secret ${nameOf(supplied)}, which you supplied. Delete it, and Quorate issues one.`,
  );
}

/** A move changes what every new machine is given, and may annotate the Machines. */
function awaitEndOfPause(world: World, { key, scope }: Rotation, now: number): Wait | undefined {
  const { controlPlane } = world.stored ?? world;
  if (ownerOf({ ...world, ...world.stored }, scope)?.spec.rollout?.paused)
    return waitAs('RolloutPaused', key, 'waits while spec.rollout.paused is true.');
  const pause = controlPlane && pauseOf({ world, scope: 'controlPlane', owner: controlPlane, now });
  if (pause) return waitAs('WaitingForControlPlane', key, `waits while the ${controlPlane.kind} is paused.`);
  const paused = holdersOf(world, key).find((machine) => machine.paused && !notedTrust(machine, key));
  return paused && waitAs('MachinePaused', key, `waits while ${paused.name} is paused.`);
}

/** Nothing says which keys a member or an API server without a Machine has, and no rollout would replace it. */
function requireKnownHolders(world: World, { key }: Rotation, now: number): Wait | undefined {
  const [node] = unknownApiServers(world);
  if (node)
    return waitAs('RotationBlocked', key, `waits for the control-plane Node ${node.name}, which has no Machine.`);
  if (key !== 'etcd') return undefined;
  if (!world.controlPlane && world.cluster?.spec?.controlPlaneRef && world.machines.controlPlane.length > 0)
    return waitAs('RotationBlocked', key, "can't replace the API servers, because Quorate does not know their kind.");
  const [alone] = managedPools(world, now).find(runsMembers)?.membersWithoutMachine ?? [];
  return alone && waitAs('Rotating', key, `waits for the member at ${alone.member.endpoint}, which has no Machine.`);
}

/**
 * The bootstrap provider reads the Secrets some time after a Machine has been created. Until it has, a change would leave
 * that machine with other keys than its annotation says.
 */
function awaitSteadyMachines(world: World, { key, purpose }: Rotation, now: number): Wait | undefined {
  const waitFor = (what: string): Wait => waitAs('Rotating', key, `waits for ${what}.`, 1000);
  const { record, machines, secrets, controlPlane } = world;
  if (record.etcd.restore) return waitFor('the end of the restore');
  const unread = machines.controlPlane.find((machine) => !machine.deleting && !hasBootstrapData(machine));
  if (unread) return waitFor(`the bootstrap data of ${unread.name}`);
  // A claim in the key's own scope has been settled by an earlier rule.
  if (purpose === 'managed-etcd' && record.controlPlane.pending) return waitFor('a step of the control plane');
  if (controlPlane?.kind === 'ControlPlane' && purpose !== 'managed-etcd') {
    const context = { world, scope: 'controlPlane', owner: controlPlane, now } as const;
    if (isEtcdClusterBehind(context)) return waitFor('the EtcdCluster to follow spec.etcdClusterTemplate');
  }
  const stale = derivedFrom(purpose).find((each) => !secrets[each] || secrets[each].problem || secrets[each].hasOldCa);
  return stale && waitFor(`the Secret ${secretName(world.key.name, stale)}`);
}

const hasBootstrapData = (machine: MachineFacts): boolean =>
  machine.providerId !== undefined || findCondition({ status: machine }, 'BootstrapConfigReady')?.status === 'True';

/**
 * A KubeadmControlPlane follows a rotation of etcd's CA because every phase gives it new endpoints. That leaves out
 * machines with the stable endpoints, and one that was created in a phase which was taken back before the members changed.
 */
export function restartKubeadmMachines({ world, owner, active }: KubeadmPool): Decision {
  const differs = (machine: MachineFacts): boolean => hasOtherTrust(world, machine, 'etcd');
  if (world.machines.etcd.some(differs)) return undefined;
  const left = active.filter(
    (each) => differs(each) && sameEndpoints(each.etcdEndpoints ?? [], etcdEndpointsOf(owner)),
  );
  const after = Math.max(...left.map(({ createdAt }) => createdAt + 1000));
  if (left.length === 0 || parseTime(owner.spec.rollout?.after) >= after) return undefined;
  return { step: 'restart-kubeadm-machines', after: timestamp(after) };
}
