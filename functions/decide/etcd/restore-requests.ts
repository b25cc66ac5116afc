import { etcdMode } from '../../../lib/api/control-plane.ts';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { isOver, type EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { stampedClusterId } from '../../observe/succession.ts';
import type { World } from '../../observe/world.ts';
import { careOf } from '../care/keeper.ts';
import { backupNamed, isVerified, versionFault, wasUnreadable } from '../care/shelf.ts';

/** Which EtcdRestore is carried out, and why another is not. */

export function isUnderWay({ record }: World, { metadata, spec }: EtcdRestore): boolean {
  const { restore } = record.etcd;
  return restore?.name === metadata.name && restore.replaces.clusterId === spec.replacesClusterID;
}

/** The one that is under way, unless a person has called it off. */
export function activeRequest(world: World): EtcdRestore | undefined {
  return world.restores.find((request) => isUnderWay(world, request) && !isDeleting(request) && !isOver(request));
}

/** The one that is next to begin. */
export function openRequest(world: World): EtcdRestore | undefined {
  return world.restores.find(
    (request) =>
      !isOver(request) &&
      !isDeleting(request) &&
      !isUnderWay(world, request) &&
      request.spec.replacesClusterID === world.record.etcd.clusterId &&
      refusalOf(world, request) === undefined,
  );
}

/** A member's data is read twice: to prove that it can be, and again once no API server can write to it. */
export function copyName({ metadata }: EtcdRestore, copy: 'first' | 'final'): string {
  return `${metadata.name.slice(0, 200).replace(/\W+$/, '')}-${metadata.uid?.slice(-8)}-${copy}`;
}

export function sourceOf(world: World, request: EtcdRestore): EtcdBackup | undefined {
  return backupNamed(world, request.spec.from.backup ?? copyName(request, 'first'));
}

export function isReadBack({ spec, metadata }: EtcdRestore, { status }: EtcdBackup): boolean {
  return spec.from.member !== undefined || status?.checkedFor === metadata.uid;
}

/** Why no EtcdRestore can work for this kind of cluster. */
export function restoreObstacle({ controlPlane, etcdCluster, machines }: World): string | undefined {
  if (!etcdCluster || (controlPlane && etcdMode(controlPlane.spec) !== 'managed'))
    return 'Only an EtcdCluster can be restored. Other etcd has to be restored by hand.';
  if (isKubeadm(controlPlane))
    return "A KubeadmControlPlane can't start again once all its API servers are gone. Restore by hand.";
  if (!controlPlane && machines.controlPlane.length > 0)
    return "The Cluster's API servers are not Quorate's, so it can't replace them. Restore by hand.";
  return undefined;
}

/** For one that has not begun. */
export function refusalOf(world: World, request: EtcdRestore): string | undefined {
  const { etcdCluster, record } = world;
  const obstacle = restoreObstacle(world);
  if (obstacle !== undefined || !etcdCluster) return obstacle;
  const { restore } = record.etcd;
  if (restore && restore.phase !== 'switching') return `The restore ${restore.name} is in progress.`;
  const present = record.etcd.clusterId ?? stampedClusterId(world);
  if (present !== request.spec.replacesClusterID)
    return `spec.replacesClusterID is ${request.spec.replacesClusterID}, but etcd has ${present ? `the ID ${present}` : 'not started'}.`;
  return sourceFault(world, request, etcdCluster.spec.version);
}

function sourceFault(world: World, request: EtcdRestore, version: string): string | undefined {
  const { backup: name } = request.spec.from;
  const backup = sourceOf(world, request);
  if (!backup && name !== undefined) return `The EtcdBackup ${name} does not exist.`;
  if (!backup)
    return careOf(world).backup ? undefined : "A member's data goes through spec.backup.storage, which is not set.";
  if (backup.status?.phase === 'Expired') return `Retention is removing ${name}.`;
  if (backup.spec.stored && !isReadBack(request, backup)) return undefined;
  if (wasUnreadable(backup)) return `${backup.metadata.name} has failed: ${backup.status?.message}`;
  return isVerified(backup) ? versionFault(backup, version) : undefined;
}
