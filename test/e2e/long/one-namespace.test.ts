import { expect, test } from 'vitest';
import { LABEL } from '../../../lib/api/names.ts';
import { ROLLOUT_POLICIES } from '../../../lib/api/rollout-policy.ts';
import { renderChart } from '../../../scripts/deploy/render.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { TO } from '../../support/objects/versions.ts';
import { backUp, backupsOf, SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import { destroy, expectConsistent } from '../../support/sandbox/e2e.ts';
import { Installation, THIS_TREE } from '../../support/sandbox/installation.ts';
import { nameOf } from '../../support/sandbox/test-cluster.ts';

const NAME = 'confined';

test('with the rights of watchNamespace, a cluster is created, backed up, upgraded in its turn and deleted', async () => {
  const installation = await new Installation().up();
  const cluster = await installation.sandbox.empty(NAME);
  await installation.apply(await renderChart({ watchNamespace: NAME }));
  const confined = ['--namespace', NAME];
  const services = await installation.startAll(THIS_TREE, {
    watcher: confined,
    worker: [...confined, '--log-level', 'debug'],
  });
  await cluster.kube.create(ROLLOUT_POLICIES, {
    metadata: { name: 'fleet' },
    spec: { clusterSelector: {}, maxConcurrent: 1, order: { label: 'stage', values: ['canary'], delaySeconds: 0 } },
  });
  await cluster.kubectl(['apply', '-f', '-'], asList(...clusterObjects(NAME, { etcd: {} })));
  await cluster.settled();

  await cluster.edit('etcd', { backup: { storage: SANDBOX_STORAGE, continuous: false, keep: 1 } });
  for (const name of ['a', 'b']) await backUp(cluster, name, {}, { [LABEL.trigger]: 'schedule' });
  await cluster.until('one backup is left', async () => (await backupsOf(cluster)).map(nameOf).join() === 'b');

  await cluster.upgrade(TO);
  await cluster.settled();
  await expectConsistent(cluster);
  expect(services.worker.steps()).toContain('take-places');
  await destroy(cluster);
  expect(
    Object.values(services).flatMap((service) => service.lines().filter(({ error }) => /forbidden/.test(error))),
  ).toEqual([]);
});
