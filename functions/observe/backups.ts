import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES, isOver } from '../../lib/api/etcd-restore.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import type { World } from './world.ts';

export async function observeBackups(
  kube: KubeApi,
  { key, etcdCluster, record }: Pick<World, 'key' | 'etcdCluster' | 'record'>,
): Promise<Pick<World, 'backups' | 'restores'>> {
  const { namespace } = key;
  const selection = { namespace, fieldSelector: `spec.clusterName=${key.name}` };
  // Restores come first: one that is seen was created after the backup that it names, so that is seen too.
  const restores = await kube.list(ETCD_RESTORES, selection);
  const backups = [...(await kube.list(ETCD_BACKUPS, selection))];
  const wanted = [
    record.etcd.clusterId === undefined ? etcdCluster?.spec.initialBackup : undefined,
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

function oldestFirst({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return `${a.creationTimestamp} ${a.name}`.localeCompare(`${b.creationTimestamp} ${b.name}`);
}
