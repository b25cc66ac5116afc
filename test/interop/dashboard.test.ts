import { expect, onTestFinished, vi } from 'vitest';
import { sandboxEnv } from '../../tools/sandbox/sandbox.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { launchBrowser, openPage } from '../support/programs/browser.ts';
import { useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

test("the page follows the example that it suggests, from nothing to settled, under Cluster API's managers", async () => {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const { page, problems } = await openPage(browser, sandboxEnv(sandbox.dir).QUORATE_DASHBOARD_URL);
  const soon = (check) => vi.waitFor(check, { timeout: 240_000, interval: 250 });
  const texts = (selector) => page.locator(selector).allTextContents();
  const command = await page.locator('.empty code').innerText();
  const [, example] = /^kubectl apply -f deploy\/examples\/(.+)\.yaml$/.exec(command);
  const objects = exampleObjects(example, 'demo');
  for (const { spec } of objects) if (spec?.replicas) spec.replicas = 1;
  const cluster = await sandbox.empty('demo');
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  await page.getByRole('link', { name: 'demo', exact: true }).click();
  await cluster.settled();

  const machines = [...(await cluster.names('controlPlane')), ...(await cluster.names('etcd'))];
  await soon(async () => {
    expect(await texts('.heading .badge, .node .role')).toEqual(['Settled', 'Ready', 'Leader']);
    expect(await texts('.certificates td')).toEqual(expect.arrayContaining(machines.map((name) => `Machine ${name}`)));
    expect(await texts('.backups strong')).toEqual(['No backups']);
  });
  expect(await page.locator('.line').count()).toBe(1);
  expect([...(await texts('.notice')), ...problems]).toEqual([]);
});
