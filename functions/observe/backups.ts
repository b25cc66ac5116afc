import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES, isOver } from '../../lib/api/etcd-restore.ts';
import { LABEL } from '../../lib/api/names.ts';
import { locationOf } from '../../lib/api/storage-location.ts';
import { emptyIfNotInstalled, listVisible, type KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import type { EtcdLayout } from '../model/etcd.ts';
import type { World } from '../model/world.ts';

export async function observeBackups(
  kube: KubeApi,
  { key, etcd, record }: Pick<World, 'key' | 'record'> & { etcd: EtcdLayout },
): Promise<Pick<World, 'backups' | 'restores'>> {
  const { namespace } = key;
  const selection = { namespace, fieldSelector: `spec.clusterName=${key.name}` };
  // Restores are read first. A restore is created after the backup that it names, so that backup is then found too.
  const restores = await kube.list(ETCD_RESTORES, selection);
  const backups = [...(await kube.list(ETCD_BACKUPS, selection))];
  const wanted = [
    record[etcd.scope].clusterId === undefined ? etcd.initialBackup : undefined,
    record.etcd.restore?.source?.backup,
    ...restores.map((restore) => (isOver(restore) ? undefined : restore.spec.from.backup)),
  ];
  for (const name of wanted) {
    if (name === undefined || backups.some(({ metadata }) => metadata.name === name)) continue;
    const foreign = await kube.get(ETCD_BACKUPS, { namespace, name });
    if (foreign) backups.push(foreign);
  }
  return { backups: backups.sort(oldestFirst), restores: restores.toSorted(oldestFirst) };
}

/**
 * The names of the `candidates` that any cluster needs: for a restore, as an `initialBackup`, or as the data of an
 * EtcdBackup that a person has imported. This lists many objects, so it is asked only when a backup is due for removal.
 */
export async function neededBackupsAmong(
  kube: KubeApi,
  namespace: string,
  candidates: EtcdBackup[],
): Promise<string[]> {
  const holdingData = candidates.filter(({ spec }) => spec.stored);
  if (holdingData.length === 0) return [];
  const [restores, etcdClusters, controlPlanes, maintenances, manual] = await Promise.all([
    kube.list(ETCD_RESTORES, { namespace }),
    kube.list(ETCD_CLUSTERS, { namespace }),
    kube.list(CONTROL_PLANES, { namespace }),
    kube.list(ETCD_MAINTENANCES, { namespace }).catch(emptyIfNotInstalled),
    listVisible(kube, ETCD_BACKUPS, { namespace }, { labelSelector: `!${LABEL.trigger}` }),
  ]);
  const named = [
    ...restores.map((restore) => (isOver(restore) ? undefined : restore.spec.from.backup)),
    ...[...etcdClusters, ...maintenances].map(({ spec }) => spec.initialBackup),
    ...controlPlanes.map(({ spec }) => spec.etcdClusterTemplate?.spec.initialBackup ?? spec.stackedEtcd?.initialBackup),
  ];
  const folders = new Set(manual.map(folderOf));
  return holdingData
    .filter((backup) => named.includes(backup.metadata.name) || folders.has(folderOf(backup)))
    .map(({ metadata }) => metadata.name);
}

/** The endpoint is left out, since one server may go by several names. */
const folderOf = ({ spec: { stored } }: EtcdBackup): string =>
  `${stored && locationOf(stored.storage).bucket}/${stored?.path.replace(/\/$/, '')}`;

function oldestFirst({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return `${a.creationTimestamp} ${a.name}`.localeCompare(`${b.creationTimestamp} ${b.name}`);
}
