import { expect, onTestFinished, vi } from 'vitest';
import { sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { CHROMIUM, launchBrowser, openPage } from '../../support/programs/browser.ts';
import { HOOK, useSandbox } from '../../support/sandbox/e2e.ts';
import { endpointOf, nameOf } from '../../support/sandbox/test-cluster.ts';
import { FROM, TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();
const soon = (check) => vi.waitFor(check, { timeout: 150_000, interval: 250 });

// QUORATE_TEST_SCREENSHOT=docs/images/dashboard.png renews the manual's picture.
test.skipIf(!CHROMIUM)('an upgrade can be watched in Chromium, without a reload', async ({ apply }) => {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const { page, problems } = await openPage(browser, sandboxEnv(sandbox.dir).QUORATE_DASHBOARD_URL);
  const texts = (selector) => page.locator(selector).allTextContents();
  const shows = (selector, text) => soon(async () => expect(String(await texts(selector))).toContain(text));
  // A card shortens a long name, and has the whole name as its title.
  const namesOf = (text) =>
    page.locator('.node', { hasText: text }).evaluateAll((cards) => cards.map(({ title }) => title));
  const lines = () => page.locator('.line').evaluateAll((paths) => paths.map(({ dataset }) => dataset.key).sort());
  await shows('main', 'No clusters yet');

  const zones = ['zone-a', 'zone-b', 'zone-c'];
  const cluster = await apply('demo', { etcd: { replicas: 3 }, controlPlane: { replicas: 1 }, zones });
  const trueLines = async () => {
    const machines = await cluster.machines('etcd');
    const nameAt = (endpoint) => nameOf(machines.find((machine) => endpointOf(machine) === endpoint));
    const servers = await cluster.names('controlPlane');
    return servers.flatMap((server) => cluster.etcdServersOf(server).map((url) => `${server} ${nameAt(url)}`)).sort();
  };
  await cluster.settled();
  await shows('tbody .badge', 'Settled');
  await page.getByRole('link', { name: 'demo', exact: true }).click();
  await soon(async () => expect(await lines()).toEqual(await trueLines()));

  // The hook keeps the old API server, and so the old members, while both generations are in use.
  const [oldServer] = await cluster.names('controlPlane');
  const oldMembers = await cluster.names('etcd');
  await cluster.editMachine(oldServer, { annotations: { [HOOK]: '' } });
  await cluster.upgrade(TO);
  await cluster.waitsFor('controlPlane', 'MachineDeleting');
  await shows('.now', 'a drain or a hook may be holding it');
  await shows('.heading .badge', 'Working');
  await shows('.overview', `${FROM.etcd} → ${TO.etcd}`);
  await soon(async () => {
    expect(await lines()).toEqual(await trueLines());
    expect(await namesOf('Retiring')).toEqual(oldMembers);
    expect(await namesOf('Leader')).toEqual([await cluster.leader()]);
  });
  expect(await page.locator('.line.leaving').count()).toBe(3);
  if (process.env.QUORATE_TEST_SCREENSHOT) await page.screenshot({ path: process.env.QUORATE_TEST_SCREENSHOT });

  await cluster.editMachine(oldServer, { annotations: { [HOOK]: null } });
  await cluster.settled();
  await shows('.heading .badge', 'Settled');
  await soon(async () => expect(await lines()).toEqual(await trueLines()));
  const more = page.getByRole('button', { name: 'Show more' });
  await soon(async () => {
    if (await more.count()) await more.click();
    const steps = (await cluster.steps()).map((step) => step.replace(/^\w+: /, ''));
    expect(await texts('.timeline td > span')).toEqual(steps.reverse());
  });
  expect(await texts('.timeline tr:has-text("Promote learner") td:last-child')).toEqual(
    Array(5).fill(expect.stringMatching(/^[\d.]+m?s$/)),
  );
  expect(await texts('.notice')).toEqual([]);
  expect(problems).toEqual([]);
});
