import { etcdLayout } from '../../../functions/model/etcd.ts';
import { managedControlPlane } from '../../../functions/model/world.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { bytes, relativeAndUtc } from '../../dashboard/page/format.js';
import type { ExitOf } from './exit-codes.ts';
import { followRequest, requestMetadata, type Progress, type RequestOptions } from './requests.ts';
import { findOwners, type Owners, type Session } from './session.ts';

export async function backup(session: Session, options: RequestOptions & { name?: string }): Promise<ExitOf<'backup'>> {
  const { cluster, name } = options;
  requireStorage(cluster, await findOwners(session, cluster));
  const metadata = requestMetadata(session, cluster, name);
  const created = await session.kube.create(ETCD_BACKUPS, { metadata, spec: { clusterName: cluster } });
  return followRequest(session, ETCD_BACKUPS, created, options, progressOf);
}

function requireStorage(cluster: string, owners: Owners): void {
  const { mode, backup } = etcdLayout(owners);
  if (mode === 'unmanaged')
    throw new UserError(`${cluster} uses an etcd that Quorate doesn't manage, and so can't back up.`);
  if (backup) return;
  if (owners.maintenance)
    throw new UserError(`${cluster} has no storage for backups. Set spec.backup.storage on its EtcdMaintenance.`);
  const controlPlane = managedControlPlane(owners);
  const own = mode === 'stacked' ? 'stackedEtcd' : controlPlane?.spec.etcdClusterTemplate && 'etcdClusterTemplate.spec';
  const field = own ? `spec.${own}.backup.storage on its ControlPlane` : 'spec.backup.storage on its EtcdCluster';
  throw new UserError(`${cluster} has no storage for backups. Set ${field}.`);
}

function progressOf({ status = {} }: EtcdBackup): Progress {
  const { phase, message, revision, sizeBytes = 0, takenAt = '' } = status;
  if (phase === 'Verified') {
    return {
      text: `Verified: revision ${revision}, ${bytes(sizeBytes)}, taken ${relativeAndUtc(takenAt, Date.now())}`,
      result: 'succeeded',
    };
  }
  const text = [phase ?? 'Waiting for a worker to start it', message].filter(Boolean).join(': ');
  return { text, result: phase === 'Failed' ? 'failed' : undefined };
}
