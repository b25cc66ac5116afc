import { etcdEndpointsOf } from '../../lib/api/kubeadm-control-plane.ts';
import { describeWindow, nextOpen, timeZoneProblem, type MaintenanceWindow } from '../../lib/api/maintenance-window.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { sameEndpoints } from '../../lib/etcd/endpoints.ts';
import { STABLE_ENDPOINTS } from '../../lib/etcd/member-list.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { wait, type Wait } from './decision.ts';
import { votersOf } from './members.ts';
import type { PoolContext } from './pool.ts';
import { rolloutIdOf } from './rollout-id.ts';
import { waitForPlaces } from './rollout-policies.ts';
import { managedControlPlane, type Reporter, type Scope, type World } from './world.ts';

/** It is a cluster's turn to replace healthy machines when its maintenance window is open and every RolloutPolicy lets it. */

type Objects = Pick<World, 'controlPlane' | 'etcdCluster' | 'maintenance'>;
type Context = Pick<PoolContext, 'world' | 'scope' | 'now'>;

const REASONS: Wait['wait'][] = ['WaitingForWindow', 'WindowInvalid', 'WaitingForTurn', 'RolloutPolicyUnreadable'];

export const isWaitForTurn = (blocker: Wait | undefined): boolean =>
  blocker !== undefined && REASONS.includes(blocker.wait);

/** An object without a window follows the cluster's other object. */
export function windowOf(objects: Objects, scope: Scope): MaintenanceWindow | undefined {
  const ofEtcd = objects.etcdCluster?.spec.maintenanceWindow;
  const ofControlPlane = (objects.maintenance ?? managedControlPlane(objects))?.spec.maintenanceWindow;
  return scope === 'etcd' ? (ofEtcd ?? ofControlPlane) : (ofControlPlane ?? ofEtcd);
}

export function waitForWindow({ world, scope, now }: Context, what = 'The rollout'): Wait | undefined {
  const window = windowOf(world, scope);
  const opens = window ? nextOpen(window, now) : now;
  if (!window || opens === now || mayGoNow(world)) return undefined;
  if (opens === Infinity) {
    const problem = `"${window.timeZone}" ${timeZoneProblem(window.timeZone)}`;
    return wait('WindowInvalid', `${what} waits for a maintenance window that never opens: ${problem}`);
  }
  const message = `${what} waits until ${timestamp(opens)}, when the maintenance window opens (${describeWindow(window)}).`;
  return wait('WaitingForWindow', message, opens - now);
}

/** Why no healthy machine may start to be replaced now. */
export function waitForTurn(context: Context): Wait | undefined {
  const { world, now } = context;
  if (world.record.etcd.restore || mayGoNow(world)) return undefined;
  return waitForWindow(context) ?? waitForPlaces(world, now);
}

/** The object that carries the annotation of `quorate rollout now`. */
export const carrierOfGoNow = (objects: Objects): Reporter | undefined =>
  objects.maintenance ?? managedControlPlane(objects) ?? objects.etcdCluster;

export function mayGoNow(world: World): boolean {
  const given = carrierOfGoNow(world)?.metadata.annotations?.[ANNOTATION.rollOutNow];
  return given !== undefined && given === rolloutIdOf(world);
}

/**
 * Whether an API server with these endpoints has to follow etcd at once, because one of its members has been lost or replaced.
 * If members were only added, or are only to be removed, it can wait for its turn.
 */
export function usesReplacedMember({ etcd, record }: World, given: readonly string[] = []): boolean {
  if (etcd.mode !== 'managed' || !etcd.hasQuorum || sameEndpoints(given, STABLE_ENDPOINTS)) return false;
  const published = record.etcd.endpoints;
  const old = given.filter((endpoint) => !published.includes(endpoint));
  const isGone = (endpoint: string): boolean => !votersOf(etcd).some((voter) => voter.endpoint === endpoint);
  return old.some(isGone) || (old.length > 0 && published.some((endpoint) => !given.includes(endpoint)));
}

/** New endpoints make a KubeadmControlPlane replace every machine at once. This says whether it can do without them for now. */
export function canKeepEndpoints(world: World): boolean {
  const given = etcdEndpointsOf(world.controlPlane);
  return given.length > 0 && world.machines.controlPlane.length > 0 && !usesReplacedMember(world, given);
}
