import { clusterNameOf } from '../../model/world.ts';
import type { Lookup } from '../review/lookup.ts';
import type { Write } from '../review/write.ts';

/** A ControlPlane that takes a cluster over does not inherit the settings of its EtcdMaintenance. */
export async function handOverWarnings({ kind, written, stored }: Write, lookup: Lookup): Promise<string[]> {
  if (kind !== 'ControlPlane' || stored) return [];
  const maintenances = (await lookup.maintenances(clusterNameOf(written))) ?? [];
  return maintenances.map(({ metadata, spec }) => {
    const stopsBackups = spec.backup && !written.spec.stackedEtcd?.backup;
    const advice = stopsBackups
      ? 'Backups then stop, unless you copy its spec.backup to spec.stackedEtcd.backup.'
      : 'Delete it then.';
    return `The EtcdMaintenance ${metadata.name} has no effect once this ControlPlane runs its Cluster. ${advice}`;
  });
}
