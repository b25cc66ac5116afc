import { formatKey, type ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS, type EtcdBackup, type StoredBackup } from '../../../../lib/api/etcd-backup.ts';
import type { BackupStorage } from '../../../../lib/api/maintenance.ts';
import { BadBackup, type ResourceList, type UpperBound, type VerifiedBackup } from '../../../../lib/backup/api.ts';
import { timestamp } from '../../../../lib/kube/objects.ts';
import { explain, UserError } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { retryOnConflict } from '../../../effects/conflicts.ts';
import { deleteExpiredScripts, storageForScript } from '../../../effects/restore-scripts.ts';
import { clusterFolder, openStorage } from '../../../effects/storage.ts';
import { neededBackupsAmong } from '../../../observe/backups.ts';
import { dialMember } from '../../../observe/etcd.ts';
import { observe } from '../../../observe/observe.ts';
import { chooseMember, controlPlaneFacts } from './source.ts';
import { BackupLease } from './lease.ts';
import { chooseSnapshot, prepareReplay, removeOldChanges } from './replay.ts';
import { collectResources } from './resources.ts';
import { describeResources } from './stored-keys.ts';

const ATTEMPTS = 3;

interface Content {
  verified: VerifiedBackup;
  resources?: ResourceList;
}

/** Takes, verifies or removes one backup, as its phase and its spec ask. */
export async function runBackup(clients: Clients, key: ClusterKey, name: string): Promise<void> {
  using lease = await retryOnConflict(async () => {
    const backup = await clients.kube.get(ETCD_BACKUPS, { namespace: key.namespace, name });
    const isWanted = backup?.status?.phase === 'Running' || backup?.status?.phase === 'Expired';
    return backup && isWanted ? BackupLease.take(clients, backup) : undefined;
  });
  if (!lease) return;
  const expiring = lease.backup.status?.phase === 'Expired';
  try {
    await (expiring ? discard(clients, key, lease) : complete(clients, key, lease));
  } catch (error) {
    // Otherwise it stays `Running`, and gets another attempt once its lease has run out.
    const isFinal = error instanceof BadBackup || error instanceof UserError || lease.attempt >= ATTEMPTS;
    // A backup that was verified before stays so if only its storage can't be reached.
    const phase = lease.backup.status?.verifiedAt && !(error instanceof BadBackup) ? 'Verified' : 'Failed';
    const unverified = error instanceof BadBackup ? { verifiedAt: undefined } : {};
    await lease.report({ message: explain(error), ...unverified, ...(isFinal && !expiring ? { phase } : {}) });
    throw error;
  }
}

async function complete(clients: Clients, key: ClusterKey, lease: BackupLease): Promise<void> {
  if (lease.attempt > ATTEMPTS) throw new Error(`its worker was lost, in the last of ${ATTEMPTS} attempts`);
  const { spec } = lease.backup;
  const { replayTo } = spec;
  const stored = spec.stored ?? (replayTo ? await chooseSnapshot(clients, key, lease, replayTo) : undefined);
  const content = stored ? await verify(clients, key, stored, lease.signal) : await take(clients, key, lease);
  if (!content) return;
  if (stored) await requireStorageForScript(clients, key, lease.backup, stored);
  const { verified, resources } = content;
  const { cluster: _cluster, memberId: _memberId, etcdMode: _etcdMode, clusterId: clusterID, ...others } = verified;
  const replayed = replayTo && stored ? await prepareReplay(clients, lease, stored, verified, replayTo) : {};
  const facts = { clusterID, ...others, ...describeResources(resources), ...replayed };
  await lease.report({ ...facts, phase: 'Verified', message: undefined, verifiedAt: timestamp(clients.now()) });
}

async function verify(clients: Clients, key: ClusterKey, stored: StoredBackup, signal: AbortSignal): Promise<Content> {
  const store = await openStorage(clients, key.namespace, stored.storage);
  const verified = await store.verify(stored.path, signal);
  return { verified, resources: verified.hasKeys ? await store.readResources(stored.path, signal) : undefined };
}

/** A restore may destroy the API servers before it creates a machine, and by then it must be able to store its script. */
async function requireStorageForScript(
  clients: Clients,
  key: ClusterKey,
  { status }: EtcdBackup,
  stored: StoredBackup,
): Promise<void> {
  const uid = status?.checkedFor;
  const { world } = (uid === undefined ? undefined : await observe(clients, key)) ?? {};
  if (world?.restores.some(({ metadata }) => metadata.uid === uid)) await storageForScript(clients, world, stored);
}

async function take(clients: Clients, key: ClusterKey, lease: BackupLease): Promise<Content | undefined> {
  const { backup, signal, attempt } = lease;
  const takenAt = timestamp(clients.now());
  const observation = await observe(clients, key);
  const storage = observation && observation.world.etcd.backup?.storage;
  if (!storage) {
    const where = 'spec.backup of its EtcdCluster or EtcdMaintenance, or spec.stackedEtcd.backup of its ControlPlane';
    throw new UserError(`Cluster ${key.name} has no backup storage. Set ${where}.`);
  }
  const { world, secrets } = observation;
  const { id: memberId, route, data, version: etcdVersion = '' } = chooseMember(world.etcd, backup.spec.member);
  if (!route || !data) throw new Error(`member ${memberId} does not answer`);
  const store = await openStorage(clients, key.namespace, storage);
  const folder = folderOf(storage, backup);
  // Each attempt has a place of its own, so that a late one can't overwrite the one that is kept.
  const path = `${folder}/${takenAt.replace(/[-:]/g, '')}-${attempt}`;
  const origin = { cluster: formatKey(key), clusterId: world.etcd.clusterId ?? '', memberId, etcdVersion };
  const etcd = dialMember(clients, world, secrets, route);
  const upperBound = async (): Promise<UpperBound> => {
    const { revision: maxRevision } = await etcd.status();
    return { maxRevision, maxTime: new Date(clients.now()).toISOString() };
  };
  const metadata = { ...origin, ...controlPlaneFacts(world), revision: data.revision, takenAt };
  const resources = storage.encryptionSecretRef && (await collectResources(clients.kube, observation));
  const verified = await store.save(path, etcd.snapshot(signal), metadata, signal, { upperBound, resources });
  const isStored = await lease.store({ storage, path });
  // What is left over costs only space, and credentials may well lack the right to delete.
  await (isStored ? store.remove(folder, path) : store.remove(path)).catch(() => {});
  await deleteExpiredScripts(store, storage, key, clients.now()).catch(() => {});
  return isStored ? { verified, resources } : undefined;
}

function folderOf(storage: BackupStorage, { metadata, spec }: EtcdBackup): string {
  const cluster = clusterFolder(storage, metadata.namespace ?? '', spec.clusterName);
  return `${cluster}/${metadata.name}-${metadata.uid?.slice(-8)}`;
}

async function discard(clients: Clients, key: ClusterKey, lease: BackupLease): Promise<void> {
  const { backup } = lease;
  // Something may have come to need it since retention chose it. It is then verified again, in case a part is already gone.
  if ((await neededBackupsAmong(clients.kube, key.namespace, [backup])).length > 0) {
    await lease.report({ phase: 'Running', attempts: 0, message: undefined });
    return;
  }
  const remove = async (storage: BackupStorage, path: string): Promise<void> =>
    (await openStorage(clients, key.namespace, storage)).remove(path);
  const { stored } = backup.spec;
  if (stored) {
    await remove(stored.storage, stored.path);
    await removeOldChanges(clients, key, lease);
  } else {
    const observation = await observe(clients, key);
    const storage = observation && observation.world.etcd.backup?.storage;
    // It never held a backup, and failures must not pile up while the storage is down.
    if (storage) await remove(storage, folderOf(storage, backup)).catch(() => {});
  }
  await clients.kube.delete(ETCD_BACKUPS, backup.metadata);
}
