import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { canFollow } from '../../../lib/api/versions.ts';
import type { World } from '../../observe/world.ts';

/** Questions about a cluster's backups. */

export const ownBackups = ({ backups, key }: World): EtcdBackup[] =>
  backups.filter(({ spec }) => spec.clusterName === key.name);

export const backupNamed = ({ backups }: World, name: string | undefined): EtcdBackup | undefined =>
  backups.find(({ metadata }) => metadata.name === name);

export const isVerified = ({ spec, status }: EtcdBackup): boolean =>
  status?.phase === 'Verified' && spec.stored !== undefined;
export const hasFailed = ({ status }: EtcdBackup): boolean => status?.phase === 'Failed';
/** It may still be whole, but its last reading did not show that. */
export const wasUnreadable = (backup: EtcdBackup): boolean =>
  hasFailed(backup) || (isVerified(backup) && backup.status?.message !== undefined);
export const isUnfinished = ({ status }: EtcdBackup): boolean => (status?.phase ?? 'Running') === 'Running';

export const triggerOf = ({ metadata }: EtcdBackup): string | undefined => metadata.labels?.[LABEL.trigger];
export const createdAt = ({ metadata }: EtcdBackup): number => Date.parse(metadata.creationTimestamp ?? '');
export const updatedAt = ({ status }: EtcdBackup): number => Date.parse(status?.updatedAt ?? '') || 0;

/** After a move, creation times say nothing about the data. */
export const takenAt = (backup: EtcdBackup): number => Date.parse(backup.status?.takenAt ?? '') || createdAt(backup);
export const byAge = (backups: EtcdBackup[]): EtcdBackup[] => backups.toSorted((a, b) => takenAt(a) - takenAt(b));

export const lastGood = (world: World): EtcdBackup | undefined => byAge(ownBackups(world).filter(isVerified)).at(-1);

export function versionFault({ metadata, status }: EtcdBackup, version: string): string | undefined {
  if (canFollow(status?.etcdVersion ?? '', version)) return undefined;
  return `${metadata.name} was taken from etcd ${status?.etcdVersion}, which etcd ${version} can't open.`;
}
