import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { emitEvent } from '../../../functions/effects/events.ts';
import { FailedSteps } from '../../../lib/queue/failed-steps.ts';
import { connectRedis } from '../../../lib/queue/redis.ts';
import { startDashboard } from '../../../services/dashboard/dashboard.ts';
import { startLoop } from '../../../services/worker/loop.ts';
import { eventually, memoryLog, startRedis } from '../../support/programs/backing-services.ts';
import { CHROMIUM, launchBrowser, openPage } from '../../support/programs/browser.ts';
import { objectsOf, runningCluster, setCondition } from '../../support/objects/running-cluster.ts';
import { startListingServer } from '../../support/programs/listing-server.ts';

const HOSTILE = `<img src=x onerror=alert(1)></p><script>alert(2)</script>"'&amp; \`x\``;
const { log } = memoryLog();
const reconcile = vi.fn(async () => ({ kind: 'gone' }));
let api, server, redis, loop, dashboard, browser;

const serve = (port, more = {}) =>
  startDashboard(
    { host: '127.0.0.1', port, redisUrl: server.url, kubeconfig: api.kubeconfig, anonymousRole: 'admin', ...more },
    log,
  );
const startWorker = () => startLoop({ redisUrl: server.url, probeMs: 60_000, concurrency: 1 }, reconcile, log);

async function open(path, options?, { url } = dashboard) {
  const { page, problems } = await openPage(browser, url + path, options);
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await shows(page.locator('.liveness'), 'Live');
  return page;
}

const shows = (locator, text) => eventually(async () => expect(await locator.textContent()).toContain(text));
const lists = (locator, texts) => eventually(async () => expect(await locator.allTextContents()).toEqual(texts));

describe.skipIf(!CHROMIUM)('in Chromium, with 1,000 clusters', () => {
  beforeAll(async () => {
    [api, server, browser] = await Promise.all([startListingServer(), startRedis(), launchBrowser()]);
    for (let number = 1; number <= 1000; number++) {
      const cluster = runningCluster(`c${number}`);
      if (number === 700) cluster.members[1].healthy = false;
      if (number === 900) setCondition(cluster.etcd, 'Available', false);
      api.put(...objectsOf(cluster));
    }
    [redis, loop, dashboard] = await Promise.all([connectRedis(server.url, 'wait', log), startWorker(), serve(0)]);
  });
  afterAll(async () => {
    await Promise.all([browser.close(), dashboard.close(), loop.close()]);
    redis.disconnect();
    api.close();
    await server.remove();
  });

  test('clusters with problems come first, and the filters reach those that are not on show', async () => {
    const page = await open('/');
    const names = page.locator('tbody a');
    expect((await names.allTextContents()).slice(0, 4)).toEqual(['c900', 'c700', 'c1', 'c2']);
    await shows(page.locator('footer'), '100 of 1,000 clusters');
    await page.getByRole('button', { name: 'Show more' }).click();
    expect(await names.count()).toBe(200);
    await page.getByRole('button', { name: 'Degraded' }).click();
    await lists(names, ['c700']);
    await page.getByRole('button', { name: 'All' }).click();
    await page.getByRole('searchbox').fill('C999 settled');
    await page.reload();
    await lists(names, ['c999']);
  });

  test('the keyboard alone finds and opens a cluster, and keeps its place when the order changes', async () => {
    const page = await open('/');
    await page.keyboard.type('/c55');
    for (const key of ['ArrowDown', 'j', 'j']) await page.keyboard.press(key);
    await shows(page.locator(':focus'), 'c551');
    const cluster = runningCluster('c551');
    cluster.members[0].healthy = false;
    api.put(cluster.etcd);
    await shows(page.locator('tbody a').first(), 'c551');
    await page.keyboard.press('Enter');
    await shows(page.locator('.heading'), 'c551Degraded');
    await page.keyboard.press('Tab');
    await shows(page.locator(':focus'), 'Uses c551-etcd-1, c551-etcd-2, c551-etcd-3');
    expect(await page.locator('.line:not([data-faded])').count()).toBe(3);
    await page.keyboard.press('Escape');
    expect(await page.getByRole('searchbox').inputValue()).toBe('c55');
  });

  test('focus, selection and scrolling survive a move of the focused row', async () => {
    const name = 'c20';
    const page = await open('/');
    await page.getByRole('link', { name, exact: true }).focus();
    await page.getByRole('link', { name: 'c60', exact: true }).evaluate((link) => {
      const range = new Range();
      range.selectNodeContents(link.closest('tr').cells[1]);
      getSelection().removeAllRanges();
      getSelection().addRange(range);
      scrollTo(0, 2500);
    });
    const state = () =>
      page.evaluate(() => [document.activeElement.textContent, String(getSelection()).trim(), scrollY > 2000]);
    expect(await state()).toEqual([name, 'Settled', true]);
    const cluster = runningCluster(name);
    setCondition(cluster.etcd, 'Available', false);
    api.put(cluster.etcd);
    await eventually(async () => expect((await page.locator('tbody a').allTextContents()).slice(0, 3)).toContain(name));
    expect(await state()).toEqual([name, 'Settled', true]);
  });

  test('names and messages stay text, and a failed step can be retried', async () => {
    const cluster = runningCluster('c3');
    Object.assign(cluster.members[0], { machine: HOSTILE, version: HOSTILE, failureDomain: HOSTILE });
    setCondition(cluster.etcd, 'Settled', false, 'StepFailed', HOSTILE);
    api.put(cluster.etcd);
    const kube = { create: async (_, event) => api.put({ kind: 'Event', ...event }) };
    await emitEvent(kube, cluster.etcd, { type: 'Warning', reason: HOSTILE, message: HOSTILE }, Date.now());
    await new FailedSteps(redis).record({ cluster: 'default/c3', step: 'add-learner', error: HOSTILE });
    const page = await open('/');
    await shows(page.locator('[data-key="default/c3"]'), `1 failed step${HOSTILE}`);
    await page.getByRole('link', { name: 'c3', exact: true }).click();
    for (const part of ['.diagram', '.now', '.failures', '.steps']) await shows(page.locator(part), HOSTILE);
    expect(await page.locator('main img, main script').count()).toBe(0);

    await page.getByRole('button', { name: 'Retry Add learner' }).click();
    await eventually(() =>
      expect(reconcile).toHaveBeenCalledWith(
        { namespace: 'default', name: 'c3' },
        expect.anything(),
        expect.anything(),
        { routine: false },
      ),
    );
    await lists(page.locator('.failures'), []);
  });

  test('a rotation shows its phase and what is still to be replaced, until it is complete', async () => {
    const { controlPlane } = runningCluster('c4');
    const message = 'New machines trust both keys, and the new key signs for them.';
    controlPlane.status.rotations = [
      { key: 'ca', generation: 0, phase: 'SignWithNew', waitingFor: ['worker-1', 'Node/pool-2'], message },
      { key: 'proxy', generation: 1, phase: 'Complete', message },
      { key: 'sa', generation: 0, phase: 'SignWithOld', message },
    ];
    api.put(controlPlane);
    const page = await open(`/#/${controlPlane.metadata.namespace}/c4`);
    await lists(page.locator('.rotations [aria-current]'), ['SignWithNew', 'SignWithOld']);
    await shows(page.locator('.rotations tbody tr').first(), `DropOld${message}worker-1, Node/pool-2`);
    api.put(runningCluster('c4').controlPlane);
    await lists(page.locator('.rotations'), []);
  });

  test('it says when it is cut off, when its watch fails and when no worker runs, and recovers from each', async () => {
    const page = await open('/#/default/c5');
    const notices = page.locator('.notice');
    await dashboard.close();
    await shows(notices, 'No connection to the dashboard. This is how things stood at');
    expect(await page.locator('main.stale .node').count()).toBe(5);
    api.remove(...objectsOf(runningCluster('c5')));
    dashboard = await serve(Number(new URL(dashboard.url).port));
    await shows(page.locator('main'), 'No such cluster');

    api.refuse('machines is forbidden');
    await shows(notices, 'machines is forbidden');
    await shows(page.locator('.liveness'), 'Stale');
    api.refuse();
    await lists(notices, []);

    await loop.close();
    await shows(notices, 'No worker is connected');
    loop = await startWorker();
    await lists(notices, []);
  });

  test('it notices a connection that stays open and says nothing', async () => {
    const page = await open('/');
    await page.route('**/live/**', () => {});
    await page.getByRole('link', { name: 'c900', exact: true }).click();
    await shows(page.locator('.liveness'), 'Offline');
  });

  test("the theme is the system's until one is chosen, and it all works behind the login", async () => {
    const password = 'sixteen letters.';
    const locked = await serve(0, { password, anonymousRole: 'viewer' });
    onTestFinished(() => locked.close());
    const httpCredentials = { username: 'quorate', password };
    const page = await open('/#/default/c1', { colorScheme: 'dark', httpCredentials }, locked);
    const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
    expect(await red()).toBeLessThan(50);
    await page.getByRole('button', { name: 'Theme' }).click();
    await page.reload();
    expect(await red()).toBeGreaterThan(200);
  });
});
