import type { ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS } from '../../../../lib/api/etcd-backup.ts';
import { passesWatchFilter } from '../../../../lib/api/watch-filter.ts';
import { timestamp } from '../../../../lib/kube/objects.ts';
import type { Clients } from '../../../clients.ts';
import { isConflict } from '../../../effects/conflicts.ts';
import { awaitsVerification, updatedAt } from '../../../model/backups.ts';
import { isRunning, LEASE_MS } from '../rules.ts';

/**
 * Has the backups verified that were imported for a cluster which does not exist, one at a time. That only reads the
 * storage. It gives the time after which to look again, or `undefined` if no backup is waiting.
 */
export async function verifyImports(clients: Clients, key: ClusterKey): Promise<number | undefined> {
  const selection = { namespace: key.namespace, fieldSelector: `spec.clusterName=${key.name}` };
  const waiting = (await clients.kube.list(ETCD_BACKUPS, selection)).filter(
    (backup) => awaitsVerification(backup) && passesWatchFilter([backup], clients.watchFilter),
  );
  const now = clients.now();
  const running = waiting.find((backup) => isRunning(backup, now));
  if (running) return updatedAt(running) + LEASE_MS - now;
  const [next] = waiting;
  if (!next) return undefined;
  try {
    const status = { ...next.status, phase: 'Running' as const, updatedAt: timestamp(now) };
    await clients.kube.replace(ETCD_BACKUPS, { ...next, status }, 'status');
  } catch (error) {
    if (isConflict(error)) return 0;
    throw error;
  }
  await clients.startTask(key, { task: 'backup', backup: next.metadata.name });
  return LEASE_MS;
}
