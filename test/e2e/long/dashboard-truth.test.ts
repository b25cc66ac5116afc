import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, vi } from 'vitest';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { ProbeQueue } from '../../../lib/queue/probe-queue.ts';
import { connectRedis } from '../../../lib/queue/redis.ts';
import { layout, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { memoryLog } from '../../support/programs/backing-services.ts';
import { CHROMIUM, launchBrowser, openPage } from '../../support/programs/browser.ts';
import { backUp, hasCondition, useStorage } from '../../support/sandbox/backups.ts';
import { destroy, expectNoWrites, useSandbox } from '../../support/sandbox/e2e.ts';

const bucket = useStorage();
const { sandbox, test } = useSandbox();
const soon = (check) => vi.waitFor(check, { timeout: 90_000, interval: 250 });

async function open(path) {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const { page } = await openPage(browser, new URL(path, sandboxEnv(sandbox.dir).QUORATE_DASHBOARD_URL).href);
  const text = async (selector) => String(await page.locator(selector).allTextContents());
  const shows = (selector, part) => soon(async () => expect(await text(selector)).toContain(part));
  return { page, text, shows };
}

test.skipIf(!CHROMIUM)('Retry takes a failed backup, and a new cluster inherits nothing', async ({ create }) => {
  const shape = { etcd: { replicas: 1 }, controlPlane: { replicas: 1 } };
  const cluster = await create('retry', shape);
  await cluster.edit('etcd', {
    backup: { continuous: false, storage: await bucket.offerTo(cluster, { secretAccessKey: 'mistyped' }) },
  });
  const backups = await Promise.all(['first', 'second', 'third'].map((name) => backUp(cluster, name)));
  expect(backups.map(({ status }) => status.phase)).toEqual(['Failed', 'Failed', 'Failed']);
  const [first, second, third] = backups;
  const { page, text, shows } = await open('/#/retry/retry');
  const entry = '.failures li:has-text("Backup first")';
  await shows(entry, 'Workers do not try this again by themselves.');
  await shows(entry, first.status.message);

  const { secretAccessKey } = bucket.server();
  await cluster.kube.patch(SECRETS, { ...cluster.key, name: 'storage' }, { stringData: { secretAccessKey } });
  await page.locator(entry).getByRole('button').click();
  const phaseOf = async ({ metadata }) => (await cluster.kube.get(ETCD_BACKUPS, metadata)).status.phase;
  await soon(async () => expect(await phaseOf(first)).toBe('Verified'));
  expect(await bucket.keys('retry/retry/first')).toHaveLength(2);

  const queues = await open('/queues/queue/failed-steps?status=failed');
  const button = queues.page.getByRole('button', { name: 'Retry', exact: true });
  await queues.page.locator('div', { hasText: 'backup second', has: button }).last().locator(button).click();
  await queues.page.getByRole('button', { name: 'Confirm' }).click();
  await soon(async () => expect(await phaseOf(second)).toBe('Verified'));
  await soon(async () => expect(await text('.failures h3')).toMatch(/^Backup third[^,]*$/));

  // The third backup outlives its cluster, still Failed, and so do the Events.
  const steps = page.locator('.timeline td > span');
  expect(await steps.count()).toBeGreaterThan(0);
  await destroy(cluster);
  await shows('main', 'No such cluster');
  const objects = clusterObjects('retry', shape);
  Object.assign(objects.find(({ kind }) => kind === 'Cluster').spec, { paused: true });
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  await shows('.heading .badge', 'Paused');
  expect(await steps.allTextContents()).toEqual([]);
  await cluster.kubectl(['patch', 'cluster', 'retry', '--type=merge', '-p', '{"spec":{"paused":false}}']);
  await shows('.heading .badge', 'Settled');
  expect(await phaseOf(third)).toBe('Failed');
  expect(await page.locator('.failures').count()).toBe(0);
});

test.skipIf(!CHROMIUM)('with probes paused and a member dead, all say that status is stale', async ({ create }) => {
  const cluster = await create('stale', { etcd: { replicas: 3 }, controlPlane: { replicas: 1 } });
  const { text, shows } = await open('/#/stale/stale');
  await shows('.overview', '3 of 3 voters healthy');
  await shows('.liveness', 'Live');
  await expectNoWrites(sandbox, cluster);

  const redis = await connectRedis(sandboxEnv(sandbox.dir).QUORATE_REDIS_URL, 'fail', memoryLog().log);
  onTestFinished(() => redis.disconnect());
  const probes = new ProbeQueue(redis).queue;
  await probes.pause();
  await shows('.notice', 'The probes queue is paused.');
  await sandbox.severalReconciles();
  cluster.signal('etcd', (await cluster.names('etcd'))[0], 'SIGSTOP');
  for (const kind of ['etcd', 'controlPlane']) await hasCondition(cluster, kind, 'Stale', 'ProbesPaused');
  await shows('.heading .badge', 'Stale');
  await shows('.overview', 'Last checked');
  expect(await text('.liveness')).toBe('Stale');
  expect(await text('main')).not.toContain('voters healthy');
  expect(await cluster.kubectl(['get', 'etcdclusters'])).toMatch(/STALE +AGE\n.* Settled +\d+[ms]\w* +\d+[ms]\w*\n/);
  const cli = [join(import.meta.dirname, '../../../services/cli/main.ts'), 'status', '-n', 'stale'];
  const { stdout } = await promisify(execFile)(process.execPath, [
    ...cli,
    '--kubeconfig',
    layout(sandbox.dir).kubeconfig,
  ]);
  expect(stdout).toMatch(/stale +Stale .* ProbesPaused \(checked \w+ ago\)/);

  await probes.resume();
  await shows('.overview', '2 of 3 voters healthy');
  cluster.signal('etcd', (await cluster.names('etcd'))[0], 'SIGCONT');
  await shows('.liveness', 'Live');
  for (const kind of ['etcd', 'controlPlane']) expect(await cluster.condition(kind, 'Stale')).toBeUndefined();
});
