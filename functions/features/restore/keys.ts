import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import type { EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import type { RotatedKey } from '../../../lib/api/rotation.ts';
import { parseTime } from '../../../lib/kube/objects.ts';
import { backupNamed, backupsSince, isVerified } from '../../model/backups.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { CLUSTER_KEYS, howToIgnoreKeys, ignoresKeysOf, keyMismatch, keyNameOf } from '../../model/keys.ts';
import { pauseOf, type PoolContext } from '../../model/pool.ts';
import { activeRestore, isCheckedFor, nextRestore, sourceOf } from '../../model/restores.ts';
import { holdersOf } from '../../model/rotation.ts';
import { notedTrust, shortName } from '../../model/trust.ts';
import { controlPlaneNamedBy, type World } from '../../model/world.ts';
import { initialDataOf } from './initial-data.ts';

/**
 * Restored data gets the keys that it was used with (invariant 8). This rule comes before those that issue Secrets, and
 * lets them run only when they would issue no CA and no service-account key for such data.
 *
 * The keys are put in place before etcd starts, because the control plane may be created much later, when the backup is
 * gone, and a KubeadmControlPlane generates whatever it does not find.
 */
export function useKeysOfBackup(context: PoolContext): Decision {
  const { world, scope } = context;
  const request = activeRestore(world) ?? nextRestore(world);
  const replacement = request && replaceLostKey(context, request);
  if (replacement) return replacement;
  const hasEtcdStarted = mayHaveStarted(world, 'etcd');
  // From then on the ordinary rules issue none of these keys, and nothing here may hold up a repair.
  if (mayHaveStarted(world, 'controlPlane') || (scope === 'etcd' && hasEtcdStarted)) return undefined;
  const name = backupOfData(world);
  if (name === undefined || ignoresKeysOf(world, name)) return undefined;
  const backup = backupNamed(world, name);
  if (backup && isVerified(backup)) {
    const purposes = hasEtcdStarted ? CLUSTER_KEYS : [...CLUSTER_KEYS, world.etcd.caSecret];
    return reportMismatch(world, backup) ?? takeKey(context, backup, purposes) ?? requireKeys(world, name);
  }
  if (!hasEtcdStarted && scope !== world.etcd.scope)
    return wait('WaitingForEtcd', `The EtcdCluster waits for the backup ${name}, and so do the cluster's keys.`);
  const data = hasEtcdStarted ? undefined : initialDataOf(context);
  return data && 'wait' in data ? data : requireKeys(world, name);
}

function mayHaveStarted({ record, machines, cluster }: World, what: 'etcd' | 'controlPlane'): boolean {
  if (machines[what].length > 0) return true;
  if (what === 'etcd') return record.etcd.clusterId !== undefined || record.etcd.restore !== undefined;
  return record.controlPlane.initialized || cluster?.status?.initialization?.controlPlaneInitialized === true;
}

/** The backup whose data etcd has, or is getting. An EtcdRestore may be left from an earlier cluster of the same name. */
function backupOfData(world: World): string | undefined {
  const own = world.restores.filter(({ metadata }) => parseTime(metadata.creationTimestamp) >= backupsSince(world));
  const restore = activeRestore(world) ?? own.findLast(({ status }) => status?.phase === 'Completed');
  const source = restore && (restore.spec.from.backup ?? sourceOf(world, restore)?.metadata.name);
  return source ?? world.etcd.initialBackup;
}

/** The machines that run use the lost keys, so only a backup of this very cluster can supply them. */
function replaceLostKey(context: PoolContext, request: EtcdRestore): Decision {
  const { world, scope } = context;
  const backup = sourceOf(world, request);
  if (!backup || !isVerified(backup) || ignoresKeysOf(world, backup.metadata.name)) return undefined;
  // Until the backup has been read again, the restore may still be refused, and then it must have changed nothing.
  if (request !== activeRestore(world) && !isCheckedFor(request, backup)) return undefined;
  if (backup.spec.clusterName !== world.key.name || keyMismatch(world, backup) !== undefined) return undefined;
  const isOfThisEtcd = backup.status?.clusterID === request.spec.replacesClusterID;
  const etcdCa = scope === world.etcd.scope && isOfThisEtcd ? [world.etcd.caSecret] : [];
  return takeKey(context, backup, scope === 'etcd' ? etcdCa : [...CLUSTER_KEYS, ...etcdCa]);
}

function takeKey(context: PoolContext, backup: EtcdBackup, purposes: readonly SecretPurpose[]): Decision {
  const { world } = context;
  const purpose = purposes.find((each) => !world.secrets[each] && hasKeyOfMachines(world, backup, keyNameOf(each)));
  if (!purpose) return undefined;
  const owner = purpose === 'managed-etcd' ? undefined : world.controlPlane;
  const pause = owner && pauseOf({ ...context, scope: 'controlPlane', owner });
  if (pause) return wait('WaitingForControlPlane', `The ${owner.kind} is paused, so its keys can't be restored.`);
  return { step: 'restore-key', purpose, backup: backup.metadata.name };
}

/** A backup from before a rotation holds a key that the machines no longer have, and that must not come back. */
function hasKeyOfMachines(world: World, backup: EtcdBackup, key: RotatedKey): boolean {
  const held = backup.status?.keys?.[key];
  const signers = holdersOf(world, key).flatMap((machine) => notedTrust(machine, key)?.[0] ?? []);
  return held !== undefined && signers.every((signer) => signer === shortName(held));
}

function reportMismatch(world: World, backup: EtcdBackup): Wait | undefined {
  const mismatch = keyMismatch(world, backup);
  if (mismatch === undefined) return undefined;
  const { name } = backup.metadata;
  const first = backup.status?.keys
    ? "Delete them, and Quorate takes the backup's."
    : "Replace them with the old cluster's.";
  return wait('SecretInvalid', `${mismatch} ${first} Or ${howToIgnoreKeys(world, name)}`, 2000);
}

/** Another kind of control plane may have other Secrets, and an EtcdCluster may have no control plane at all. */
function requireKeys(world: World, backup: string): Wait | undefined {
  const { cluster, controlPlane, key, secrets } = world;
  if (!(controlPlane ?? controlPlaneNamedBy(cluster) ?? controlPlaneNamedBy(cluster, KUBEADM_CONTROL_PLANES)))
    return undefined;
  const absent = CLUSTER_KEYS.filter((purpose) => !secrets[purpose]).map((purpose) => secretName(key.name, purpose));
  if (absent.length === 0) return undefined;
  const problem = `The data of ${backup} needs Secrets that do not exist, and that can't be taken from that backup: ${absent.join(', ')}.`;
  const choices = `Create them with the old cluster's content. Or, for new keys, ${howToIgnoreKeys(world, backup)}`;
  return wait('SecretNotFound', `${problem} ${choices}`, 2000);
}
