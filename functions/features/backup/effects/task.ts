import { formatKey, type ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS, type EtcdBackup, type StoredBackup } from '../../../../lib/api/etcd-backup.ts';
import type { BackupStorage } from '../../../../lib/api/maintenance.ts';
import { isOlder, kubernetesVersion } from '../../../../lib/api/versions.ts';
import {
  BadBackup,
  type ResourceList,
  type SnapshotMetadata,
  type UpperBound,
  type VerifiedBackup,
} from '../../../../lib/backup/api.ts';
import { timestamp } from '../../../../lib/kube/objects.ts';
import { explain, UserError } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { retryOnConflict } from '../../../effects/conflicts.ts';
import { clusterFolder, openStorage } from '../../../effects/storage.ts';
import type { Member, Membership } from '../../../model/etcd.ts';
import type { World } from '../../../model/world.ts';
import { neededBackupsAmong } from '../../../observe/backups.ts';
import { dialMember } from '../../../observe/etcd.ts';
import { observe } from '../../../observe/observe.ts';
import { BackupLease } from './lease.ts';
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
  const { stored } = lease.backup.spec;
  const content = stored ? await verify(clients, key, stored, lease.signal) : await take(clients, key, lease);
  if (!content) return;
  const { verified, resources } = content;
  const { cluster: _cluster, memberId: _memberId, etcdMode: _etcdMode, clusterId: clusterID, ...others } = verified;
  const facts = { clusterID, ...others, ...describeResources(resources) };
  await lease.report({ ...facts, phase: 'Verified', message: undefined, verifiedAt: timestamp(clients.now()) });
}

async function verify(clients: Clients, key: ClusterKey, stored: StoredBackup, signal: AbortSignal): Promise<Content> {
  const store = await openStorage(clients, key.namespace, stored.storage);
  const verified = await store.verify(stored.path, signal);
  return { verified, resources: verified.hasKeys ? await store.readResources(stored.path, signal) : undefined };
}

async function take(clients: Clients, key: ClusterKey, lease: BackupLease): Promise<Content | undefined> {
  const { backup, signal, attempt } = lease;
  const takenAt = timestamp(clients.now());
  const observation = await observe(clients, key);
  const storage = observation && observation.world.etcd.backup?.storage;
  if (!storage) {
    const where = 'spec.backup of its EtcdCluster, or with stacked etcd spec.stackedEtcd.backup of its ControlPlane';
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
  return isStored ? { verified, resources } : undefined;
}

/** The spec may already name the next version. In the middle of an upgrade, the newest API server may have written data. */
function controlPlaneFacts({ machines, etcd }: World): Pick<SnapshotMetadata, 'kubernetesVersion' | 'etcdMode'> {
  const booted = machines.controlPlane.flatMap(({ nodeName, version }) => (nodeName && version) || []);
  const newest = booted.find((version) => !booted.some((other) => isOlder(version, other)));
  return {
    kubernetesVersion: newest && kubernetesVersion(newest),
    etcdMode: etcd.mode === 'stacked' ? 'stacked' : 'external',
  };
}

/** It prefers a follower, to spare the leader. A healthy voter has just proved by a linearizable read that it has every acknowledged write. */
function chooseMember({ members, alarms, problem }: Membership, wanted: string | undefined): Member {
  if (wanted !== undefined) {
    const member = members.find(({ id }) => id === wanted);
    if (member?.learner) throw new UserError(`Member ${wanted} is a learner, and gives no snapshot.`);
    if (!member) throw new Error(`no member that answers knows of the member ${wanted}`);
    return member;
  }
  const corrupt = alarms.filter(({ type }) => type === 'CORRUPT');
  const isSound = ({ id }: Member): boolean => corrupt.every(({ member }) => member !== undefined && member !== id);
  const voters = members.filter((member) => member.healthy && !member.learner && isSound(member));
  const member = voters.find(({ leader }) => !leader) ?? voters[0];
  if (member) return member;
  throw new Error(
    corrupt.length > 0 ? 'etcd has raised CORRUPT' : `no member is healthy: ${problem ?? 'none answers'}`,
  );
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
  } else {
    const observation = await observe(clients, key);
    const storage = observation && observation.world.etcd.backup?.storage;
    // It never held a backup, and failures must not pile up while the storage is down.
    if (storage) await remove(storage, folderOf(storage, backup)).catch(() => {});
  }
  await clients.kube.delete(ETCD_BACKUPS, backup.metadata);
}
