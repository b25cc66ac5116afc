import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { readViews, VIEW_SOURCES } from '../../../functions/view/read.ts';
import { FailedSteps } from '../../../lib/queue/failed-steps.ts';
import { noteObservation } from '../../../lib/queue/observations.ts';
import { connectRedis } from '../../../lib/queue/redis.ts';
import { startDashboard } from '../../../services/dashboard/dashboard.ts';
import { startLoop } from '../../../services/worker/loop.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { given } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { tick } from '../../../tools/simulator/engine/clock.ts';
import { objectsOf, runningCluster, setCondition, stableUpgrade } from '../../support/objects/running-cluster.ts';
import { eventually, memoryLog, startRedis } from '../../support/programs/backing-services.ts';
import { CHROMIUM, launchBrowser, openPage } from '../../support/programs/browser.ts';
import { startListingServer } from '../../support/programs/listing-server.ts';
import { startProxy } from '../../support/programs/proxy.ts';

const PHONE = { viewport: { width: 360, height: 740 } };
const LOGINS = { password: 'a password to look', adminPassword: 'a password to act' };
const { log } = memoryLog();
let api, server, redis, loop, dashboard, browser;

const serve = (more) =>
  startDashboard({ host: '127.0.0.1', port: 0, redisUrl: server.url, kubeconfig: api.kubeconfig, ...more }, log);
const shows = (locator, text) => eventually(async () => expect(await locator.innerText()).toMatch(text));
const lists = (locator, texts) => eventually(async () => expect(await locator.allInnerTexts()).toEqual(texts));
const fail = (name, step) => new FailedSteps(redis).record({ cluster: `default/${name}`, step, error: 'Refused.' });
const inHours = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString();

async function open(path, options?, { url } = dashboard) {
  const { page, problems } = await openPage(browser, url + path, options);
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  return page;
}

/** Serves what the workers of a simulation have written, as the cluster `demo` of that namespace. */
async function publish({ state }, namespace) {
  for (const { resource } of VIEW_SOURCES.filter(({ optional }) => !optional))
    for (const object of await modelClients(state).kube.list(resource, {}))
      api.put({ ...object, metadata: { ...object.metadata, namespace } });
}

describe.skipIf(!CHROMIUM)('in Chromium', () => {
  beforeAll(async () => {
    [api, server, browser] = await Promise.all([startListingServer(), startRedis(), launchBrowser()]);
    for (let number = 1; number <= 130; number++)
      api.put(...objectsOf(runningCluster(`c${number}`, { stacked: number === 7 })));
    const busy = runningCluster('busy', { members: 6 });
    Object.assign(busy.controlPlane.spec, { version: 'v1.34.3' });
    for (const member of busy.members.slice(0, 3)) Object.assign(member, { retiring: true, version: '3.5.32' });
    setCondition(busy.etcd, 'BackupsHealthy', false, 'BackupFailed', 'The bucket is full.');
    setCondition(busy.controlPlane, 'Settled', false, 'MachineBooting', 'busy-cp-3 is booting.');
    busy.etcd.status.certificates = [{ name: 'Secret busy-etcd', expiresAt: inHours(250) }];
    busy.controlPlane.status.certificates = [{ name: 'Machine busy-cp-1', expiresAt: inHours(-50) }];
    api.put(...objectsOf(busy));
    redis = await connectRedis(server.url, 'wait', log);
    const reconcile = async () => ({ kind: 'waiting' });
    loop = await startLoop({ redisUrl: server.url, probeMs: 60_000, concurrency: 1 }, reconcile, log);
    dashboard = await serve({ anonymousRole: 'admin' });
    // The worker here observes nothing, and the clusters must not become stale however long the tests take.
    await noteObservation(redis, 'default/c1', { probeMs: 3_600_000 });
  });
  afterAll(async () => {
    await Promise.all([browser.close(), dashboard.close(), loop.close()]);
    redis.disconnect();
    api.close();
    await server.remove();
  });

  test('"Now" names no step that has yet to begin, and a dead machine does not look like a new one', async () => {
    const simulation = await given('etcd=1 cp=1');
    await perform(simulation, 'set etcd version 3.6.5');
    const reasons = async () => (await readViews(modelClients(simulation.state).kube))[0].waits.map((it) => it.reason);
    while ((await reasons()).includes('NotObserved')) await tick(simulation);
    await publish(simulation, 'changed');
    const page = await open('/#/changed/demo');
    await shows(page.locator('.now h3').first(), /^Reconciling/);

    const other = await given('etcd=1 cp=1');
    for (const command of ['stop etcd-1', 'wait 30']) await perform(other, command);
    await publish(other, 'dead');
    await page.goto(`${dashboard.url}/#/dead/demo`);
    await shows(page.getByRole('list', { name: 'etcd members' }).locator('[data-tone=bad]'), 'Unhealthy');
    expect(await page.locator('.joining').count()).toBe(0);
  });

  test('a warning does not hide work, and the filter finds how etcd is run', async () => {
    const page = await open('/#/?q=default');
    await page.getByRole('button', { name: 'Working' }).click();
    await shows(page.locator('tbody'), /Warning\s+Working.*The bucket is full\.\s+busy-cp-3 is booting/s);
    await page.getByRole('button', { name: 'All' }).click();
    await page.getByRole('searchbox').fill('stacked');
    await lists(page.locator('tbody a'), ['c7']);
  });

  test('with stable endpoints, only the machines that have not acknowledged have lines to retiring members', async () => {
    api.put(...objectsOf(stableUpgrade('stable')));
    const page = await open('/#/default/stable');
    const servers = page.getByRole('list', { name: 'API servers' }).getByRole('listitem');
    const marked = servers.filter({ hasText: 'Unacknowledged' });
    await lists(marked.locator('strong'), ['stable-cp-2', 'stable-cp-4', 'stable-cp-5', 'stable-cp-6']);
    await lists(marked.filter({ has: page.locator('.tag[data-tone=warn]') }).locator('strong'), ['stable-cp-2']);
    await lists(page.locator('.joining strong'), ['stable-cp-4', 'stable-cp-5', 'stable-cp-6']);
    const linesOf = (name, kind = '') => page.locator(`.line${kind}[data-key^="${name} "]`).count();
    expect([await linesOf('stable-cp-1'), await linesOf('stable-cp-1', '.leaving')]).toEqual([3, 0]);
    expect([await linesOf('stable-cp-2'), await linesOf('stable-cp-2', '.leaving')]).toEqual([6, 3]);
    await shows(page.locator('.diagram'), 'etcd members, which Quorate reaches through the API');
    await shows(page.locator('.overview'), '0 of 3 up to date');
  });

  test('on a phone, the reason, the target versions and every machine are in view', async () => {
    const page = await open('/#/?q=busy', PHONE);
    await shows(page.locator('tbody'), 'The bucket is full.');
    await page.getByRole('link', { name: 'busy' }).click();
    await shows(page.locator('.overview'), 'v1.33.4 → v1.34.3');
    const cutOff = await page
      .locator('html, .overview dd, .canvas')
      .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent));
    expect(cutOff).toEqual([]);
    const top = async (name) => (await page.getByTitle(name, { exact: true }).boundingBox()).y;
    expect(await top('busy-etcd-4')).toBeLessThan(await top('busy-etcd-1'));
  });

  test("a cluster's page has its own backups, newest first, and its certificates", async () => {
    const backup = (name, clusterName, status) =>
      api.put({ kind: 'EtcdBackup', metadata: { name, namespace: 'default' }, spec: { clusterName }, status });
    backup('old', 'busy', { phase: 'Verified', takenAt: inHours(-75), sizeBytes: 3 * 2 ** 20 });
    backup('foreign', 'c1', { phase: 'Verified', takenAt: inHours(-1) });
    const page = await open('/#/default/busy');
    await lists(page.locator('.certificates td'), ['Machine busy-cp-1', '2d ago', 'Secret busy-etcd', 'in 10d']);
    backup('new', 'busy', { phase: 'Failed', takenAt: inHours(-50), message: 'Access denied.' });
    const rows = [/^new\s+Failed.*Access denied\.\s+2d ago/s, /^old\s+Verified.*3d ago\s+3 MiB/s];
    await lists(
      page.locator('.backups tbody tr'),
      rows.map((row) => expect.stringMatching(row)),
    );
  });

  test('Back returns to the same row of the list', async () => {
    const page = await open('/');
    await page.getByRole('button', { name: 'Show more' }).click();
    await page.getByRole('link', { name: 'c110', exact: true }).focus();
    const top = await page.evaluate(() => scrollY);
    await page.keyboard.press('Enter');
    await shows(page.locator('.overview'), 'Can lose');
    await page.goBack();
    await shows(page.locator(':focus'), 'c110');
    expect(await page.evaluate(() => scrollY)).toBe(top);
  });

  test('a link may have a trailing slash or an escape, and a bad one leads to no cluster', async () => {
    for (const path of ['default/c1/', 'default/c%31']) await shows((await open(`/#/${path}`)).locator('h1'), /^c1$/);
    for (const path of ['default/%zz', 'default/..', 'default/c1/more']) {
      const page = await open(`/#/${path}`);
      await shows(page.locator('main'), 'No such cluster');
      expect(await page.locator('.notice').count()).toBe(0);
    }
    expect((await fetch(`${dashboard.url}/queues/queue/failed-steps/`)).status).toBe(200);
    expect((await fetch(`${dashboard.url}/login/`)).url).toBe(`${dashboard.url}/`);
  });

  test('a double click retries once, and after a retry by keyboard the focus stays near', async () => {
    await fail('c2', 'add-learner');
    const page = await open('/#/default/c2');
    const retries = [];
    page.on('request', (request) => request.method() === 'PUT' && retries.push(request.url()));
    const button = page.getByRole('button', { name: 'Retry' });
    await button.dblclick();
    await lists(page.locator('.failures'), []);
    expect(retries).toHaveLength(1);

    await fail('c6', 'promote-learner');
    await page.goto(`${dashboard.url}/#/default/c6`);
    await button.focus();
    for (const key of ['Enter', 'Enter']) await page.keyboard.press(key);
    await lists(page.locator('.failures'), []);
    expect(retries).toHaveLength(2);
    await shows(page.locator(':focus'), /^Backups/);
  });

  test('the queue page has the chosen theme, a labelled Retry and a way back', async () => {
    await fail('c3', 'add-learner');
    const page = await open('/', { colorScheme: 'light' });
    for (const name of ['Theme: Auto', 'Theme: Light']) await page.getByRole('button', { name }).click();
    await page.goto(`${dashboard.url}/queues/queue/failed-steps?status=failed`);
    await page.getByRole('button', { name: 'Retry', exact: true }).waitFor();
    expect(await page.locator('body.dark-mode').count()).toBe(1);
    await page.getByRole('link', { name: 'Back to the clusters' }).click();
    await shows(page.locator('h1'), 'Clusters');
  });

  test('by default people may only look, until they log in as admin', async () => {
    await fail('c4', 'add-learner');
    const usual = await serve({ adminPassword: LOGINS.adminPassword });
    onTestFinished(() => usual.close());
    const httpCredentials = { username: 'admin', password: LOGINS.adminPassword };
    const page = await open('/queues/queue/failed-steps?status=failed', { httpCredentials }, usual);
    await shows(page.locator('main'), 'default/c4');
    expect(await page.getByRole('button', { name: 'Retry' }).count()).toBe(0);
    await page.goto(`${usual.url}/#/default/c4`);
    await shows(page.locator('.failures'), 'You may only look');
    expect(await page.getByRole('button', { name: 'Retry' }).count()).toBe(0);
    await page.getByRole('link', { name: 'Log in as admin' }).click();
    await page.getByRole('link', { name: 'c4', exact: true }).click();
    await page.getByRole('button', { name: 'Retry' }).click();
    await lists(page.locator('.failures'), []);
  });

  test("behind the manual's TLS proxy the page is live, and the proxy decides who may act", async () => {
    let behind = await serve(LOGINS);
    const proxy = await startProxy({
      'http://quorate-dashboard.quorate-system:3000': behind.url,
      'proxy_set_header Host $http_host': 'proxy_set_header Host dashboard.test',
      VIEWER_LOGIN: btoa(`quorate:${LOGINS.password}`),
      ADMIN_LOGIN: btoa(`admin:${LOGINS.adminPassword}`),
    });
    onTestFinished(() => Promise.all([behind.close(), proxy.stop()]));
    proxy.admit('alice', 'bob');
    const as = (username) => ({ ignoreHTTPSErrors: true, httpCredentials: { username, password: username } });
    const bob = await open('/quorate/#/default/c5', as('bob'), proxy);
    await shows(bob.locator('.overview'), 'Can lose');
    await fail('c5', 'add-learner');
    await shows(bob.locator('.failures'), 'You may only look');
    const empty = () => fetch('queues/api/queues/clusters/empty', { method: 'PUT' }).then(({ status }) => status);
    expect(await bob.evaluate(empty)).toBe(403);

    const alice = await open('/quorate/#/default/c5', as('alice'), proxy);
    await alice.getByRole('button', { name: 'Retry' }).click();
    await lists(bob.locator('.failures'), []);
    await alice.getByRole('link', { name: 'Queues' }).click();
    await shows(alice.locator('main'), 'failed-steps');
    await alice.getByRole('link', { name: 'Back to the clusters' }).click();
    await shows(alice.locator('h1'), 'Clusters');

    proxy.admit('alice');
    await behind.close();
    behind = await serve({ ...LOGINS, port: Number(new URL(behind.url).port) });
    await shows(bob.locator('.notice'), 'You are signed out');
  });
});
