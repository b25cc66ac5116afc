import { backupView, type BackupView } from '../../functions/view/backups.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../lib/api/etcd-backup.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { WatchCache } from '../../lib/kube/watch-cache.ts';
import type { Backups } from './messages.ts';

/** Watches one cluster's backups while its page is open. The result gives the same object until something changes. */
export function watchBackups(kube: KubeClient, { namespace, name }: ClusterKey, signal: AbortSignal): () => Backups {
  let backups: Backups | undefined;
  const cache = new WatchCache<EtcdBackup, BackupView>({
    resource: ETCD_BACKUPS,
    fieldSelector: `spec.clusterName=${name}`,
    transform: backupView,
    onChange: () => (backups = undefined),
  });
  void cache.start(kube, signal, { namespace });
  return () => {
    const [loaded, error] = [cache.synced, cache.failure?.error];
    if (backups?.loaded === loaded && backups.error === error) return backups;
    const items = cache.list().toSorted((a, b) => b.takenAt - a.takenAt);
    return (backups = { items, loaded, error });
  };
}
