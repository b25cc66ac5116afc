import { CLUSTERS } from '../../../../lib/api/cluster-api.ts';
import type { EtcdBackupStatus } from '../../../../lib/api/etcd-backup.ts';
import { secretName, type SecretPurpose } from '../../../../lib/api/names.ts';
import type { ResourceList } from '../../../../lib/backup/api.ts';
import type { Secret } from '../../../../lib/kube/objects.ts';
import { SECRETS } from '../../../../lib/kube/resources.ts';
import { prune } from '../../../../lib/kube/prune.ts';
import { fingerprintOf } from '../../../observe/secrets.ts';

export type StoredKeys = Partial<Record<keyof NonNullable<EtcdBackupStatus['keys']>, Secret>>;

/** The Secrets with the CAs and the service-account key, among a backup's objects. */
export function storedKeys({ items }: ResourceList): StoredKeys {
  const cluster = items.find(({ kind }) => kind === CLUSTERS.kind)?.metadata.name ?? '';
  const find = (purpose: SecretPurpose): Secret | undefined =>
    items.find(({ kind, metadata }) => kind === SECRETS.kind && metadata.name === secretName(cluster, purpose));
  return { ca: find('ca'), sa: find('sa'), proxy: find('proxy'), etcd: find('managed-etcd') ?? find('etcd') };
}

/** What an EtcdBackup's status says about the backup's objects. */
export function describeResources(resources: ResourceList | undefined): Pick<EtcdBackupStatus, 'keys' | 'missing'> {
  if (!resources) return { keys: undefined, missing: undefined };
  const keys = Object.entries(storedKeys(resources)).map(([key, secret]) => [key, fingerprintOf(secret)] as const);
  const { missing = [] } = resources;
  return {
    keys: prune(Object.fromEntries(keys)),
    missing: missing.length > 0 ? missing.map((sentence) => sentence.slice(0, 1024)) : undefined,
  };
}
