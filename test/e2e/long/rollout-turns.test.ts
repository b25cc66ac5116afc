import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { ROLLOUT_POLICIES } from '../../../lib/api/rollout-policy.ts';
import { follow } from '../../../lib/kube/follow.ts';
import { layout, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { CHROMIUM, launchBrowser, openPage } from '../../support/programs/browser.ts';
import { useSandbox } from '../../support/sandbox/e2e.ts';

/** Maintenance windows and RolloutPolicies, on three clusters of one machine each. The tests share them, in this order. */

const CLI = join(import.meta.dirname, '../../../services/cli/main.ts');
const HOUR_MS = 3_600_000;
const { sandbox, test } = useSandbox();
let canary, staging, production, fleet;

beforeAll(async () => {
  fleet = await Promise.all(['canary', 'staging', 'production'].map((name) => sandbox.apply(name, {})));
  [canary, staging, production] = fleet;
  for (const { kube, key } of fleet) await kube.patch(CLUSTERS, key, { metadata: { labels: { stage: key.name } } });
  await Promise.all(fleet.map((cluster) => cluster.settled()));
});
afterEach(() => canary.kube.delete(ROLLOUT_POLICIES, { name: 'fleet' }));

async function quorate({ key }, line, input = '') {
  const args = [CLI, ...line.split(' '), '-n', key.namespace, '--kubeconfig', layout(sandbox.dir).kubeconfig];
  const running = promisify(execFile)(process.execPath, args, { timeout: 60_000 });
  running.child.stdin.end(input);
  return (await running).stdout;
}

const withFlag = (name, value) => ({
  kubeadmConfigSpec: { clusterConfiguration: { apiServer: { extraArgs: [{ name, value }] } } },
});
const rolloutOf = async (cluster) => (await cluster.get('controlPlane')).status.rollout;
const createdIn = (clusters) => clusters.map(({ created }) => created.controlPlane.length);

function writePolicy(verb, maxConcurrent) {
  const order = { label: 'stage', values: ['canary', 'staging'], delaySeconds: 10 };
  const { apiVersion, kind } = ROLLOUT_POLICIES;
  const policy = { apiVersion, kind, metadata: { name: 'fleet' }, spec: { clusterSelector: {}, maxConcurrent, order } };
  return canary.kubectl([verb, '-f', '-'], JSON.stringify(policy));
}

/** Each creation and removal of a Machine in any cluster, in the API server's order. */
async function watchMachines() {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const [lines, known, listed] = [[], new Set(), Promise.withResolvers()];
  const onChange = ({ metadata: { namespace, uid } }) => {
    if (!known.has(uid)) lines.push(`${namespace} creates`);
    known.add(uid);
  };
  const onList = (machines) => listed.resolve(machines.forEach(({ metadata }) => known.add(metadata.uid)));
  const onDelete = ({ metadata }) => lines.push(`${metadata.namespace} removes`);
  void follow(canary.kube, MACHINES, {}, { onList, onChange, onDelete, onError() {} }, stop.signal);
  await listed.promise;
  return lines;
}

test('a closed window holds a change, everything says until when, and `rollout now` lets it go', async () => {
  // Kolkata is 5½ hours ahead of UTC all year.
  const opens = (Math.floor(Date.now() / HOUR_MS) + 6) * HOUR_MS;
  const start = new Date(opens + 5.5 * HOUR_MS).toISOString().slice(11, 16);
  const notBefore = new Date(opens).toISOString().replace('.000', '');
  const described = `(every day at ${start} Asia/Kolkata, for 60 min)`;
  const when = `until ${notBefore}, when the maintenance window opens ${described}`;
  const maintenanceWindow = { start, durationMinutes: 60, timeZone: 'Asia/Kolkata' };
  const mistyped = { maintenanceWindow: { ...maintenanceWindow, timeZone: 'Kolkata' } };
  await expect(canary.edit('controlPlane', mistyped)).rejects.toThrow(/not an IANA time zone/);

  const change = { maintenanceWindow, ...withFlag('v', '1') };
  const manifests = asList(...clusterObjects('canary', { controlPlane: change }));
  expect(await quorate(canary, 'plan -f -', manifests)).toContain(`opens at ${notBefore} ${described}`);
  await canary.kubectl(['apply', '-f', '-'], manifests);
  await canary.waitsFor('controlPlane', 'WaitingForWindow');
  expect(await rolloutOf(canary)).toEqual({ phase: 'WaitingForWindow', notBefore });
  const status = await quorate(canary, 'status canary');
  for (const part of ['canary/canary: Waiting', when, 'quorate rollout now']) expect(status).toContain(part);
  if (CHROMIUM) {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { page, problems } = await openPage(browser, sandboxEnv(sandbox.dir).QUORATE_DASHBOARD_URL);
    await page.getByRole('button', { name: 'Waiting' }).click();
    const text = async (selector) => String(await page.locator(selector).allTextContents());
    await vi.waitFor(async () => expect(await text('tbody tr')).toMatch(/^canary.*Waiting(?!.*Settled)/s), 20_000);
    await page.locator('tbody a').click();
    await vi.waitFor(async () => expect(await text('.now')).toContain(when), 20_000);
    expect(problems).toEqual([]);
    await browser.close();
  }
  await sandbox.severalReconciles();
  expect(createdIn([canary])).toEqual([1]);

  await quorate(canary, 'rollout now canary');
  await canary.replaced(canary.created.controlPlane[0]);
  await canary.until(
    'the annotation is gone',
    async () => !(ANNOTATION.rollOutNow in (await canary.annotations('controlPlane'))),
  );
  expect(await rolloutOf(canary)).toBeUndefined();
  await canary.edit('controlPlane', { maintenanceWindow: null });
});

test('a policy keeps its order and its limit through killed workers, a flushed Redis and its own replacement', async () => {
  await writePolicy('create', 1);
  const machines = await watchMachines();
  // One commit reaches the last group first.
  await production.edit('controlPlane', withFlag('v', '2'));
  await production.waitsFor('controlPlane', 'WaitingForTurn', /to reach the earlier groups/);
  for (const cluster of [staging, canary]) await cluster.edit('controlPlane', withFlag('v', '2'));

  await canary.until('it rolls out', () => machines.length > 0);
  const workers = sandbox.pids('worker');
  expect(workers).toHaveLength(2);
  process.kill(workers[0], 'SIGKILL');
  expect(sandbox.redis('flushall')).toBe('OK');
  await staging.until('it rolls out', () => machines.length > 2);
  await writePolicy('replace', 1);
  process.kill(workers[1], 'SIGKILL');

  for (const cluster of fleet) await cluster.settled();
  await production.until('its old machine has gone', () => machines.length >= 6);
  expect(machines).toEqual(fleet.flatMap(({ key }) => [`${key.name} creates`, `${key.name} removes`]));
});

test('a failed rollout stops those after it, although there is room, until it is taken back', async () => {
  await writePolicy('create', 3);
  const before = createdIn([staging, production]);
  for (const cluster of fleet) await cluster.edit('controlPlane', withFlag('no-such-flag', '1'));
  await canary.until('it has failed', async () => (await rolloutOf(canary))?.phase === 'Failed');
  for (const cluster of [staging, production]) {
    await cluster.waitsFor('controlPlane', 'WaitingForTurn', /until the failed rollout of canary\/canary has ended/);
    expect(await rolloutOf(cluster)).toEqual({ phase: 'WaitingForTurn', policy: 'fleet' });
  }
  const manifests = asList(...clusterObjects('staging', { controlPlane: withFlag('v', '3') }));
  const plan = await quorate(staging, 'plan -f -', manifests);
  expect(plan).toContain('Its places are taken by canary/canary.');
  await sandbox.severalReconciles();

  for (const cluster of fleet.toReversed()) await cluster.edit('controlPlane', withFlag('v', '2'));
  for (const cluster of fleet) await cluster.settled();
  expect(createdIn([staging, production])).toEqual(before);
  for (const cluster of fleet) await cluster.until('it has no place', async () => !(await rolloutOf(cluster)));
});
