import { readFileSync } from 'node:fs';
import { GetObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, expect, test } from 'vitest';
import { readStorageAccess } from '../../../functions/effects/storage.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { s3Client } from '../../../lib/backup/buckets/s3-client.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { layout, sandboxDown, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { TestSandbox } from '../../support/sandbox/test-sandbox.ts';

const EXAMPLE = 'deploy/examples/backups.yaml';
const [first, second] = [new TestSandbox(), new TestSandbox()];
const object = { Bucket: 'backups', Key: 'kept' };
afterAll(() => Promise.all([first, second].filter(({ dir }) => dir).map((sandbox) => sandbox.down())));

async function accessAfterApplying(sandbox, namespace = 'default') {
  await sandbox.kubectl('apply', '--namespace', namespace, '-f', EXAMPLE);
  const kube = new KubeClient(loadKubeConfig(layout(sandbox.dir).kubeconfig), { agent: 'test' });
  const { storage } = (await kube.get(ETCD_CLUSTERS, { namespace, name: 'demo' })).spec.backup;
  return { storage, read: () => readStorageAccess(kube, namespace, storage) };
}

async function contentIn(sandbox) {
  const access = await (await accessAfterApplying(sandbox)).read();
  const { Body } = await s3Client(access).send(new GetObjectCommand(object));
  return [await Body.transformToString(), access.encryptionKey.toString()];
}

test("the example gets the sandbox's storage, which starts at first use and outlives the management cluster", async () => {
  await first.up({ withOperator: false });
  await first.kubectl('apply', '--dry-run=server', '-f', EXAMPLE);
  expect(await first.kubectl('get', 'secrets', '-o', 'name')).toBe('');

  const { storage, read } = await accessAfterApplying(first);
  expect(storage.s3.endpoint).toBe(sandboxEnv(first.dir).QUORATE_STORAGE_URL);
  expect(first.pids('minio')).toEqual([]);
  await s3Client(await read()).send(new PutObjectCommand({ ...object, Body: 'content' }));
  const expected = ['content', readFileSync(`${layout(first.dir).storage}/key`, 'utf8')];

  await first.kubectl('create', 'namespace', 'own');
  await first.kubectl('-n', 'own', 'create', 'secret', 'generic', 'backup-storage', '--from-literal=accessKeyID=mine');
  expect((await accessAfterApplying(first, 'own')).storage.s3.endpoint).toBe('http://127.0.0.1:9000');

  await second.up({ withOperator: false, machinesIn: first.dir });
  expect(await contentIn(second)).toEqual(expected);
  await sandboxDown(second.dir);
  await sandboxDown(first.dir);
  await first.up({ withOperator: false, dir: first.dir });
  expect(await contentIn(first)).toEqual(expected);
});
