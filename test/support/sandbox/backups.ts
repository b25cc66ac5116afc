import { GetObjectCommand, ListObjectsV2Command } from '@aws-sdk/client-s3';
import { afterAll, beforeAll } from 'vitest';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES, isOver } from '../../../lib/api/etcd-restore.ts';
import { CONFIG_MAPS, SECRETS } from '../../../lib/kube/resources.ts';
import { startObjectStorage } from '../programs/object-storage.ts';
import { nameOf } from './test-cluster.ts';

const AT_ONCE = 20;

const named = (cluster, name) => ({ namespace: cluster.key.namespace, name });

/** The `storage` of a backup policy, for the sandbox's own server. The sandbox creates the Secrets. */
export const SANDBOX_STORAGE = {
  s3: { endpoint: 'http://127.0.0.1:9000', bucket: 'backups', credentialsSecretRef: { name: 'backup-storage' } },
  encryptionSecretRef: { name: 'backup-key' },
};

/** One S3 server for the file, for tests that need TLS or look into the bucket. */
export function useStorage(options) {
  let server;
  beforeAll(async () => void (server = await startObjectStorage(options)));
  afterAll(() => server?.stop());
  return {
    server: () => server,
    /** Creates the Secrets in the cluster's namespace, and returns the `storage` of a backup policy. */
    async offerTo(cluster, { key, secretAccessKey = server.secretAccessKey } = {}) {
      const secret = (name, stringData) => cluster.kube.create(SECRETS, { metadata: named(cluster, name), stringData });
      await secret('storage', { accessKeyID: server.accessKeyId, secretAccessKey, 'ca.crt': server.caCert });
      if (key) await secret('backup-key', { key });
      const s3 = { endpoint: server.endpoint, bucket: server.bucket, credentialsSecretRef: { name: 'storage' } };
      return key ? { s3, encryptionSecretRef: { name: 'backup-key' } } : { s3, encryption: 'None' };
    },
    async keys(Prefix) {
      const { Contents = [] } = await server.client.send(new ListObjectsV2Command({ Bucket: server.bucket, Prefix }));
      return Contents.map(({ Key }) => Key);
    },
    async read(Key) {
      const { Body } = await server.client.send(new GetObjectCommand({ Bucket: server.bucket, Key }));
      return Buffer.from(await Body.transformToByteArray());
    },
  };
}

/** Oldest first. */
export async function backupsOf(cluster) {
  const backups = await cluster.kube.list(ETCD_BACKUPS, { namespace: cluster.key.namespace });
  return backups.sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
}

/** Asks for a backup, and returns it once it has ended, well or not. */
export async function backUp(cluster, name, spec = {}, labels = {}) {
  const metadata = { ...named(cluster, name), labels };
  await cluster.kube.create(ETCD_BACKUPS, { metadata, spec: { clusterName: cluster.key.name, ...spec } });
  return cluster.until(`the backup ${name} has ended`, async () => {
    const backup = await cluster.kube.get(ETCD_BACKUPS, metadata);
    return ['Verified', 'Failed'].includes(backup.status?.phase) && backup;
  });
}

/** Asks for a restore, and returns it once it has ended, well or not. */
export async function restore(cluster, name, from) {
  const metadata = named(cluster, name);
  const replacesClusterID = (
    (await cluster.get('etcd')) ?? (await cluster.get('maintenance' in cluster.kinds ? 'maintenance' : 'controlPlane'))
  ).status.clusterID;
  const spec = { clusterName: cluster.key.name, replacesClusterID, from };
  await cluster.kube.create(ETCD_RESTORES, { metadata, spec });
  const reaches = (what, holds) =>
    cluster.until(`the restore ${name} ${what}`, async () => {
      const request = await cluster.kube.get(ETCD_RESTORES, metadata);
      return holds(request) && request;
    });
  await reaches('switches', (request) => isOver(request) || request.status?.phase === 'Switching');
  return reaches('has ended', isOver);
}

/** Creates ConfigMaps in the workload cluster, and returns their names. */
export async function fill(cluster, prefix, count, value = '') {
  const names = Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  await cluster.workload(async (api) => {
    const create = (name) => api.create(CONFIG_MAPS, { metadata: { namespace: 'default', name }, data: { value } });
    for (let done = 0; done < count; done += AT_ONCE) await Promise.all(names.slice(done, done + AT_ONCE).map(create));
  });
  return names.sort();
}

/** The ConfigMaps that `fill` made, by a live list unless `query` says otherwise. */
export async function filled(cluster, query = {}) {
  const items = await cluster.workload((api) => api.list(CONFIG_MAPS, { namespace: 'default', ...query }));
  return items
    .filter(({ data }) => data && 'value' in data)
    .map(nameOf)
    .sort();
}

export function hasCondition(cluster, kind, type, reason) {
  return cluster.until(`${type} has the reason ${reason}`, async () => {
    const condition = await cluster.condition(kind, type);
    return condition?.reason === reason && condition;
  });
}
