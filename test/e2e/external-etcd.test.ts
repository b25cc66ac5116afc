import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { exampleAt } from '../../tools/sandbox/demo/upgrade.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import {
  destroy,
  expectRunning,
  expectNoWrites,
  expectConsistent,
  underWrites,
  useSandbox,
} from '../support/sandbox/e2e.ts';
import { expectMemberMetrics } from '../support/sandbox/member-metrics.ts';
import { FROM, TO } from '../support/objects/versions.ts';

const { sandbox, test } = useSandbox();

test('the example is created, upgraded under writes, left alone and deleted', async ({ apply }) => {
  const cluster = await apply('demo');
  await cluster.kubectl(['apply', '-f', '-'], exampleAt(FROM));
  await cluster.settled();
  const old = { etcd: await cluster.names('etcd'), controlPlane: await cluster.names('controlPlane') };
  const stepsBefore = (await cluster.steps()).length;

  const report = await underWrites(cluster, async () => {
    await cluster.kubectl(['apply', '-f', '-'], exampleAt(TO));
    expect(await cluster.annotations('etcd')).toHaveProperty([ANNOTATION.upgrading]);
    expect(await cluster.annotations('controlPlane')).toHaveProperty([ANNOTATION.paused], HOLD);
    const endpoints = await cluster.until('it reports the hold', () =>
      cluster.condition('controlPlane', 'ExternalEtcdEndpointsAvailable'),
    );
    expect(endpoints).toMatchObject({ status: 'False', reason: 'ExternalEtcdUndergoingUpgrade' });
    await cluster.settled();
  });
  expectRunning(report, TO);
  expect(report.leaderChanges).toHaveLength(1);
  await expectConsistent(cluster);

  // Each machine was replaced once, so the API servers that run now are all the new ones that ever booted.
  expect(cluster.created.etcd).toEqual([...old.etcd, ...(await cluster.names('etcd'))]);
  expect(cluster.created.controlPlane).toEqual([...old.controlPlane, ...(await cluster.names('controlPlane'))]);
  expect(cluster.peak).toEqual({ etcd: 6, controlPlane: 4 });
  const at = (what) => (name) => cluster.history.indexOf(`${what} ${name}`);
  expect(Math.max(...old.controlPlane.map(at('gone')))).toBeLessThan(Math.min(...old.etcd.map(at('deleting'))));
  const handshake =
    /^(AddLearner|PromoteLearner|PublishEndpoints|Clear\w+|CopyEndpoints|LiftHold|Announce\w+|MoveLeader|RemoveMember):/;
  expect((await cluster.steps()).slice(stepsBefore).flatMap((step) => handshake.exec(step)?.[1] ?? [])).toEqual([
    ...Array(3).fill(['AddLearner', 'PromoteLearner']).flat(),
    'PublishEndpoints',
    'ClearUpgrading',
    'CopyEndpoints',
    'LiftHold',
    'AnnounceUpgradeComplete',
    'MoveLeader',
    ...Array(3).fill('RemoveMember'),
    'ClearUpgradeComplete',
  ]);

  // The manifest has no endpoints, and applying it again must not take them away.
  await cluster.kubectl(['apply', '-f', '-'], exampleAt(TO));
  expect(await cluster.waits()).toEqual([]);
  expect(cluster.writes().workload).not.toEqual([]);
  await expectNoWrites(sandbox, cluster);
  await expectMemberMetrics(sandbox, cluster);

  const logs = ['worker-1', 'worker-2'].map((name) => readFileSync(layout(sandbox.dir).log(name), 'utf8')).join('');
  expect(logs).toMatch(/"cluster":"demo\/demo".*"step":"move-leader"/);
  expect(logs).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTi/);

  const last = { etcd: await cluster.names('etcd'), controlPlane: await cluster.names('controlPlane') };
  await destroy(cluster);
  expect(Math.max(...last.controlPlane.map(at('gone')))).toBeLessThan(Math.min(...last.etcd.map(at('deleting'))));
  expect([...cluster.processes('etcd'), ...cluster.processes('kube-apiserver')]).toEqual([]);
  const kinds = 'machines,localmachines,kubeadmconfigs,localmachinetemplates,secrets,configmaps';
  await cluster.until('nothing is left', async () => (await cluster.kubectl(['get', kinds, '-o', 'name'])) === '');
  await expectMemberMetrics(sandbox, cluster, []);
});

test('killing every worker and flushing Redis only delays an upgrade', async ({ create }) => {
  const cluster = await create('crash', { etcd: {} });
  const report = await underWrites(cluster, async () => {
    await cluster.upgrade(TO);
    for (const role of ['etcd', 'controlPlane']) {
      await cluster.until(`a new ${role} machine exists`, () => cluster.created[role].length === 2);
      const workers = sandbox.pids('worker');
      expect(workers).toHaveLength(2);
      for (const pid of workers) process.kill(pid, 'SIGKILL');
      expect(sandbox.redis('flushall')).toBe('OK');
    }
    await cluster.settled();
  });
  expectRunning(report, TO);
  expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([2, 2]);
  await expectConsistent(cluster);
});
