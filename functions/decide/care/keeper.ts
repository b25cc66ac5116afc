import type { BackupPolicy, Defragmentation } from '../../../lib/api/maintenance.ts';
import { etcdMode } from '../../../lib/api/control-plane.ts';
import { ownerOf, type Scope, type World } from '../../observe/world.ts';
import type { Case } from '../shared/roster.ts';

/** The keeper is the half of a cluster that holds etcd's members: the EtcdCluster, or a ControlPlane with stacked etcd. */

const DEFAULT_QUOTA_BYTES = 2 * 1024 ** 3;
export const NEAR_QUOTA = 0.8;

const isStacked = ({ controlPlane }: World): boolean =>
  controlPlane !== undefined && etcdMode(controlPlane.spec) === 'stacked';

/** With someone else's etcd, it is the ControlPlane that has to say that Quorate keeps none. */
export const keeperScope = (world: World): Scope => (world.etcdCluster && !isStacked(world) ? 'etcd' : 'controlPlane');

export function isKeeper({ world, scope }: Case): boolean {
  return isStacked(world) ? scope === 'controlPlane' : scope === 'etcd';
}

export function keeperCase(world: World, now: number): Case | undefined {
  const scope = keeperScope(world);
  const owner = ownerOf(world, scope);
  return owner && { world, scope, owner, now };
}

export function careOf(world: World): { backup?: BackupPolicy; defragmentation?: Defragmentation } {
  return (isStacked(world) ? world.controlPlane?.spec.stackedEtcd : world.etcdCluster?.spec) ?? {};
}

export function quotaOf(world: World): number {
  const args = isStacked(world)
    ? world.controlPlane?.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.local?.extraArgs
    : world.etcdCluster?.spec.extraArgs;
  const given = Number(args?.findLast(({ name }) => name === 'quota-backend-bytes')?.value);
  return Number.isSafeInteger(given) && given > 0 ? given : DEFAULT_QUOTA_BYTES;
}

export const busyMember = (world: World): string | undefined => world.record[keeperScope(world)].space?.busy?.member;

export const isFull = ({ membership }: World): boolean => membership.alarms.some(({ type }) => type === 'NOSPACE');

/** API servers and kubelets may then look ill through no fault of their machines. */
export const isEtcdImpaired = (world: World): boolean => isFull(world) || busyMember(world) !== undefined;
