import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { clusterFolder, readStorageAccess } from '../../functions/effects/storage.ts';
import { managedControlPlane, type MachineOwner } from '../../functions/model/world.ts';
import type { ClusterView } from '../../functions/view/cluster-view.ts';
import type { BackupStorage } from '../../lib/api/maintenance.ts';
import type { EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { etcdModeOf } from '../../lib/api/kubeadm-control-plane.ts';
import { locationOf } from '../../lib/api/storage-location.ts';
import type { StorageAccess } from '../../lib/backup/api.ts';
import { Bucket, StorageError } from '../../lib/backup/bucket.ts';
import { deriveSecrets, newSalt } from '../../lib/backup/encryption.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { explain, UserError } from '../../lib/process/errors.ts';
import { attempt, failed, passed, unchecked, warning, type Outcome, type Result } from './finding.ts';
import type { Objects } from './objects.ts';
import type { Setup } from './setup.ts';

/**
 * Only the workers write to the storage, so their own check is the one that counts. From here it is only read, which
 * shows a wrong bucket or key before there is a cluster.
 */

const READ_TIMEOUT_MS = 10_000;
// The server gives these answers to anyone, wherever they connect from.
const REFUSALS = [
  'NoSuchBucket',
  'InvalidAccessKeyId',
  'SignatureDoesNotMatch',
  'ExpiredToken',
  'InvalidToken',
  'InvalidTokenId',
  'PermanentRedirect',
  'AuthorizationHeaderMalformed',
  // Azure's
  'ContainerNotFound',
  'AuthenticationFailed',
  'KeyBasedAuthenticationNotPermitted',
  // Google's
  'notFound',
  'invalid_grant',
];
// These may depend on where the request comes from.
const DENIALS = ['AccessDenied', 'AuthorizationFailure', 'forbidden', 'vpcServiceControls'];
const CORRECT = 'Correct the bucket, the region or the endpoint in the backup policy, or the Secret that it names.';
const ONLY_WORKERS = "The storage uses the cloud identity of Quorate's workers, which this computer doesn't have.";
const ALLOW =
  "See the workers' own check. The chart's `cloudIdentity.allow` must list this namespace and this storage.";

type PolicyHolder = MachineOwner | EtcdMaintenance;

const storageOf = (owner: PolicyHolder | undefined): BackupStorage | undefined =>
  (owner?.kind === 'ControlPlane' ? owner.spec.stackedEtcd : owner?.spec)?.backup?.storage;

export async function checkStorage(objects: Objects, setup: Setup, view?: ClusterView): Promise<Outcome[]> {
  const { key, live, controlPlane, etcdCluster } = setup;
  const isStacked = controlPlane !== undefined && etcdModeOf(controlPlane) === 'stacked';
  const [owner, stored] = isStacked
    ? [setup, live].map((each) => each.maintenance ?? managedControlPlane(each))
    : [etcdCluster, live.etcdCluster];
  if (!owner) return [];
  const storage = storageOf(owner);
  if (!storage) {
    const field = setup.maintenance
      ? '`spec.backup` on the EtcdMaintenance'
      : isStacked
        ? '`spec.stackedEtcd.backup`'
        : "`backup` in etcd's spec";
    return [warning('etcd is not backed up.', `Set ${field}, unless something else backs it up.`)];
  }
  const fromHere = await attempt('whether the backup storage can be read', async () => {
    try {
      // This only reads Secrets. The identity itself is never used, since the endpoint may be anyone's.
      const access = await readStorageAccess(objects, key.namespace, storage, 'own');
      if (access.encryptionKey) deriveSecrets(access.encryptionKey, newSalt());
      if ('cloudIdentity' in access) return { ...unchecked(ONLY_WORKERS, ALLOW), from: 'thisComputer' };
      return { ...(await read(access, clusterFolder(storage, key.namespace, key.name))), from: 'thisComputer' };
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return failed(`The backup storage can't be used: ${error.message}`, 'Create or correct that Secret.');
    }
  });
  const isInUse = isDeepStrictEqual(storage, storageOf(stored)) && !view?.stale;
  return [...fromHere, { ...workersCheck(storage, isInUse ? stored : undefined), from: 'workers' }];
}

/** Asks for an object that does not exist, as a worker does before each backup. */
async function read(access: StorageAccess, folder: string): Promise<Result> {
  const { bucket } = locationOf(access);
  const elsewhere = "This says nothing about the workers' route. See their own check.";
  const finished = new AbortController();
  try {
    const signal = AbortSignal.any([finished.signal, AbortSignal.timeout(READ_TIMEOUT_MS)]);
    const content = await new Bucket(access).read(`${folder}/${randomUUID()}`, signal);
    if (!content) return passed(`From this computer, the bucket ${bucket} can be read with the Secret's credentials.`);
    return warning(
      'From this computer, the endpoint returns an object that does not exist, so it is no storage.',
      CORRECT,
    );
  } catch (error) {
    const code = (error instanceof StorageError && error.code) || '';
    const cause = explain(error instanceof Error ? (error.cause ?? error) : error);
    const refusal = `From this computer, the storage refuses to read the bucket ${bucket} (${code}): ${cause}`;
    if (REFUSALS.includes(code)) return failed(refusal, CORRECT);
    if (DENIALS.includes(code))
      return warning(
        refusal,
        "Let the credentials list and read the bucket, unless its policy admits only the workers' network.",
      );
    return unchecked(`This computer can't read the bucket ${bucket}: ${cause}`, elsewhere);
  } finally {
    finished.abort();
  }
}

function workersCheck(storage: BackupStorage, stored: PolicyHolder | undefined): Result {
  const { bucket } = locationOf(storage);
  const condition = findCondition(stored, 'BackupsHealthy');
  const isCurrent = condition?.observedGeneration === stored?.metadata.generation;
  if (isCurrent && condition?.status === 'True')
    return passed(`Quorate's workers wrote to the bucket ${bucket} and read it back, when they last tried.`);
  if (isCurrent && condition?.status === 'False')
    return failed(
      `Quorate's workers report ${condition.reason}. ${condition.message}`,
      `${CORRECT} \`quorate backup list\` shows each backup.`,
    );
  return unchecked(
    `There is no current result of whether Quorate's workers can reach the bucket ${bucket} and write to it.`,
    'Run this again once the workers have seen this backup policy. They check the storage by themselves.',
  );
}
