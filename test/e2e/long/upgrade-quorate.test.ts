import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { TO } from '../../support/objects/versions.ts';
import { EARLIER_REVISION, unpackEarlierRelease } from '../../support/programs/earlier-release.ts';
import { destroy, expectConsistent, expectRunning, underWrites } from '../../support/sandbox/e2e.ts';
import { Installation, manifestsOf, THIS_TREE } from '../../support/sandbox/installation.ts';

/** Follows docs/how-to/gitops-and-upgrades.md with both releases' own processes, CRDs, roles and webhook rules. */

test('Quorate is upgraded, both releases upgrade a cluster side by side, and Quorate is rolled back', async ({
  skip,
}) => {
  const release = unpackEarlierRelease();
  skip(!release, `This clone lacks the revision ${EARLIER_REVISION}. Fetch its history.`);
  onTestFinished(release.remove);
  const installation = await new Installation().up();
  const { sandbox } = installation;
  const stop = async (...services) =>
    expect(await Promise.all(services.map((service) => service.stop()))).toEqual(services.map(() => 0));
  const check = (tree) => {
    const args = ['status', '-A', '--check', '--kubeconfig', layout(sandbox.dir).kubeconfig];
    return promisify(execFile)(process.execPath, [join(tree, 'services/cli/main.ts'), ...args]);
  };

  await installation.apply(manifestsOf(release.dir));
  const earlier = await installation.startAll(release.dir);
  const cluster = await sandbox.apply('mixed', { etcd: { replicas: 3 }, controlPlane: { replicas: 1 } });
  await cluster.settled();
  await check(release.dir);

  async function expectSameMachines(change) {
    const before = [...cluster.history];
    await change();
    await sandbox.severalReconciles();
    await cluster.settled();
    expect(cluster.history).toEqual(before);
  }

  // The earlier worker is the last to go, and the present one has a cache as soon as its own watcher leads.
  let present;
  await expectSameMachines(async () => {
    await installation.apply(manifestsOf(THIS_TREE));
    await stop(earlier.webhook);
    present = await installation.startAll(THIS_TREE);
    await stop(earlier.watcher);
    await cluster.until('the present watcher leads', () =>
      present.watcher.lines().some(({ msg }) => msg === 'queueing every cluster'),
    );
  });

  const workers = [earlier.worker, present.worker];
  const stepsBefore = workers.map((worker) => worker.steps().length);
  const report = await underWrites(cluster, async () => {
    await cluster.upgrade(TO);
    await cluster.settled();
  });
  expectRunning(report, TO);
  for (const [index, worker] of workers.entries()) expect(worker.steps().length).toBeGreaterThan(stepsBefore[index]);
  expect(cluster.created.etcd).toHaveLength(6);
  expect(cluster.created.controlPlane).toHaveLength(2);

  await expectSameMachines(() => stop(earlier.worker));
  await expectConsistent(cluster);

  // Rolling back has the same order, so the present worker runs for a while with the earlier CRDs and rights.
  await expectSameMachines(async () => {
    await installation.apply(manifestsOf(release.dir));
    await stop(present.webhook);
    await installation.startAll(release.dir);
    await sandbox.severalReconciles();
    await stop(present.watcher, present.worker);
  });
  await check(release.dir);

  const [server] = await cluster.names('controlPlane');
  await underWrites(cluster, async () => {
    await cluster.edit('controlPlane', { rollout: { after: new Date().toISOString() } });
    await cluster.replaced(server);
  });
  await expectConsistent(cluster);
  await destroy(cluster);
});
