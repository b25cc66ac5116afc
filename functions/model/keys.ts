import type { EtcdBackup, EtcdBackupStatus } from '../../lib/api/etcd-backup.ts';
import { ANNOTATION, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { backupsSince, takenAt } from './backups.ts';
import { trustedKeys } from './trust.ts';
import type { World } from './world.ts';

/** Whether a cluster has the keys that go with a backup's data. */

/** The Secrets on which kubeconfigs, tokens and kubelets depend. Only control-plane and etcd machines trust etcd's CA. */
export const CLUSTER_KEYS = ['ca', 'sa', 'proxy'] as const;

/** The name under which a backup has the key of a Secret. etcd's CA has one name, wherever etcd runs. */
export function keyNameOf(purpose: SecretPurpose): keyof NonNullable<EtcdBackupStatus['keys']> {
  return CLUSTER_KEYS.find((each) => each === purpose) ?? 'etcd';
}

/** A person has said that this backup's data may run with other keys. */
export const ignoresKeysOf = ({ cluster }: World, backup: string): boolean =>
  cluster?.metadata.annotations?.[ANNOTATION.ignoreBackupKeys] === backup;

export const howToIgnoreKeys = ({ key }: World, backup: string): string =>
  `annotate the Cluster ${key.name} with ${ANNOTATION.ignoreBackupKeys}=${backup}. Old kubeconfigs, tokens and worker nodes don't work with other keys.`;

/** Says which of the cluster's Secrets are not those that the backup's data was used with, if there are any. */
export function keyMismatch(world: World, backup: EtcdBackup): string | undefined {
  const { name } = backup.metadata;
  if (ignoresKeysOf(world, name)) return undefined;
  const held = backup.status?.keys ?? {};
  const other = CLUSTER_KEYS.filter((purpose) => {
    const { fingerprint, rotation } = world.secrets[purpose] ?? {};
    if (fingerprint === undefined) return false;
    // Workers and kubeconfigs have followed each rotation, so the data from before it goes with the present key.
    const own = [...trustedKeys(world, purpose), ...(rotation?.retired ?? [])];
    return held[purpose] === undefined ? isNewToBackup(world, purpose, backup) : !own.includes(held[purpose]);
  });
  if (other.length === 0) return undefined;
  const names = other.map((purpose) => secretName(world.key.name, purpose)).join(', ');
  return other.some((purpose) => held[purpose] !== undefined)
    ? `These Secrets hold other keys than ${name} does: ${names}.`
    : `${name} holds no keys and is from another cluster, and these Secrets were made for this one: ${names}.`;
}

/** With no key to compare, this is all that can be known. A Secret that a person has supplied has no such owner. */
function isNewToBackup(world: World, purpose: (typeof CLUSTER_KEYS)[number], backup: EtcdBackup): boolean {
  const { cluster, controlPlane, key, record, etcd } = world;
  if (backup.status?.clusterID === record[etcd.scope].clusterId) return false;
  const isOfAnotherCluster = backup.spec.clusterName !== key.name || takenAt(backup) < backupsSince(world);
  const generators = [cluster?.metadata.uid, controlPlane?.metadata.uid];
  return isOfAnotherCluster && (world.secrets[purpose]?.owners.some((uid) => generators.includes(uid)) ?? false);
}
