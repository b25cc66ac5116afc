import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { backUp, fill, filled, SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import { expectConsistent } from '../../support/sandbox/e2e.ts';
import { credentialsOf, expectNodes, useDisaster } from '../../support/sandbox/recovery.ts';
import { blocksOf } from '../../support/sandbox/runbook.ts';

const disaster = useDisaster();
const backup = { storage: SANDBOX_STORAGE };
const SHAPES = {
  external: { etcd: { backup } },
  stacked: { controlPlane: { stackedEtcd: { backup } } },
};

const BLOCKS = blocksOf('recover-from-bucket', ['list', 'recover']);

async function follow(block, { name, file }) {
  const env = { ...process.env, ...sandboxEnv(disaster.second.dir), STORAGE: file, NAMESPACE: name, CLUSTER: name };
  const script = `quorate() { exec "${process.execPath}" services/cli/main.ts "$@"; }\n${block}`;
  const running = promisify(execFile)('bash', ['--norc', '-ec', script], { env, timeout: 240_000 });
  return (await running.catch((error) => expect.fail(`${error.message}\n${error.stdout}`))).stdout;
}

test('clusters with external and with stacked etcd return from the bucket, in a new management cluster, one of them to an earlier time', async () => {
  const create = async ([name, shape]) => {
    const old = await disaster.first.apply(name, shape);
    await old.settled();
    const file = await disaster.saveStorageFile(old, shape.etcd ? 'etcdcluster' : 'controlplane');
    const [credentials, kept] = [await credentialsOf(old), await fill(old, 'kept', 2)];
    expect((await backUp(old, 'last')).status.missing).toBeUndefined();
    const later = await fill(old, 'later', 2);
    // Quorate notes etcd's revision every second. The rest is room for a busy machine.
    await sleep(5000);
    const time = new Date().toISOString();
    const logged = await disaster.fillAndAwaitLog(old, file);
    const [flags, data] = shape.etcd ? ['', logged] : [` --to ${time}`, []];
    return { name, old, file, credentials, flags, kept: [...kept, ...later, ...data] };
  };
  const lost = await Promise.all(Object.entries(SHAPES).map(create));
  await disaster.strike(...lost.map(({ old }) => old));
  const listing = await follow(BLOCKS.list, lost[0]);
  for (const { name } of lost) expect(listing).toContain(`${name}/${name}/last-`);

  const recover = async ({ name, old, file, credentials, flags, kept }) => {
    const output = await follow(BLOCKS.recover.trimEnd() + flags, { name, file });
    expect(output).toMatch(/The backup is verified\.\n[^]*Cluster \w+ created\n[^]*is settled/);
    const cluster = disaster.recovered(old);
    await expectNodes(credentials, await cluster.names('controlPlane'));
    expect(await filled(cluster)).toEqual(kept);
    await expectConsistent(cluster);
  };
  await Promise.all(lost.map(recover));
});
