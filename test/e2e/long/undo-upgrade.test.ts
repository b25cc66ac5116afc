import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { LABEL } from '../../../lib/api/names.ts';
import { layout, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { FROM, TO } from '../../support/objects/versions.ts';
import { backupsOf, fill, filled, hasCondition, SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import { expectConsistent, useSandbox } from '../../support/sandbox/e2e.ts';

const { test } = useSandbox();

function quorate({ dir, key }, ...args) {
  const env = { ...process.env, ...sandboxEnv(dir) };
  return promisify(execFile)(join(layout(dir).bin, 'quorate'), [...args, '--namespace', key.namespace], { env });
}

const serverVersion = async (cluster) =>
  JSON.parse(await cluster.workloadKubectl(['version', '--output=json'])).serverVersion.gitVersion;

const backupBeforeUpgrade = async (cluster) =>
  (await backupsOf(cluster)).find(({ metadata }) => metadata.labels?.[LABEL.trigger] === 'upgrade').metadata.name;

async function versions(cluster) {
  const [etcd, controlPlane] = [await cluster.get('etcd'), await cluster.get('controlPlane')];
  return {
    specs: { etcd: etcd.spec.version, kubernetes: controlPlane.spec.version },
    running: { etcd: etcd.status.members[0].version, kubernetes: await serverVersion(cluster) },
  };
}

test('the backup from before an upgrade takes the data, the machines and the specs back', async ({ create }) => {
  const cluster = await create('undo', { etcd: { backup: { storage: SANDBOX_STORAGE } } });
  const kept = await fill(cluster, 'kept', 2);
  await cluster.edit('etcd', { version: TO.etcd });
  await cluster.edit('controlPlane', { version: TO.kubernetes });
  await cluster.settled();
  await fill(cluster, 'lost', 2);
  expect(await versions(cluster)).toEqual({ specs: TO, running: TO });
  await expect(cluster.edit('controlPlane', { version: FROM.kubernetes })).rejects.toThrow('To undo the upgrade');

  const name = await backupBeforeUpgrade(cluster);
  const { stderr } = await quorate(cluster, 'restore', 'undo', '--from-backup', name, '--yes', '--timeout', '5m');
  expect(stderr).toContain(`Kubernetes goes back from ${TO.kubernetes} to ${FROM.kubernetes}`);
  await cluster.settled();
  expect(await versions(cluster)).toEqual({ specs: FROM, running: FROM });
  expect(await filled(cluster)).toEqual(kept);
  await expectConsistent(cluster);

  // A GitOps tool would apply the upgrade again.
  const machines = structuredClone(cluster.created);
  await cluster.edit('etcd', { version: TO.etcd });
  await cluster.edit('controlPlane', { version: TO.kubernetes });
  for (const kind of ['etcd', 'controlPlane']) await hasCondition(cluster, kind, 'Settled', 'UpgradeUndone');
  expect(cluster.created).toEqual(machines);

  const { stdout } = await quorate(cluster, 'backup', 'verify', 'undo', '--name', name, '--output', 'json');
  expect(JSON.parse(stdout)).toMatchObject({ restorable: true, copy: { readBy: FROM, unreadable: [] } });
});

test('with stacked etcd, it takes the data, the machines and the spec back too', async ({ create }) => {
  const cluster = await create('stacked', { controlPlane: { stackedEtcd: { backup: { storage: SANDBOX_STORAGE } } } });
  const kept = await fill(cluster, 'kept', 2);
  await cluster.edit('controlPlane', { version: TO.kubernetes });
  await cluster.settled();
  await fill(cluster, 'lost', 2);
  expect(await serverVersion(cluster)).toBe(TO.kubernetes);

  const name = await backupBeforeUpgrade(cluster);
  const { stderr } = await quorate(cluster, 'restore', 'stacked', '--from-backup', name, '--yes', '--timeout', '3m');
  expect(stderr).toContain(`Kubernetes goes back from ${TO.kubernetes} to ${FROM.kubernetes}`);
  await cluster.settled();
  expect((await cluster.get('controlPlane')).spec.version).toBe(FROM.kubernetes);
  expect(await serverVersion(cluster)).toBe(FROM.kubernetes);
  expect(await filled(cluster)).toEqual(kept);
  const [, upgraded, restored, ...more] = cluster.created.controlPlane;
  expect(more).toEqual([]);
  expect(cluster.history.slice(-3)).toEqual([`created ${restored}`, `deleting ${upgraded}`, `gone ${upgraded}`]);
  await expectConsistent(cluster);
});
