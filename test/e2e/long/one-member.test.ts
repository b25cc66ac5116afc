import semver from 'semver';
import { describe, expect } from 'vitest';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { expectRunning, expectConsistent, now, underWrites, useSandbox } from '../../support/sandbox/e2e.ts';
import { asList, etcdCluster, localTemplate, machineTemplate } from '../../support/objects/manifests.ts';
import { FROM, TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();

const ABSENT = FROM.etcd.replace(/\d+$/, '99');
// A minor version can't be downgraded.
const BACK = semver.minor(FROM.etcd) === semver.minor(TO.etcd) ? FROM.etcd : TO.etcd;

describe.concurrent('with one member', () => {
  test('two upgrades in a row work, the second with the ControlPlane written first', async ({ create }) => {
    const cluster = await create('twice', { etcd: {} });
    const first = await underWrites(cluster, () => cluster.upgrade(TO).then(() => cluster.settled()));
    expectRunning(first, TO);
    expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([2, 2]);

    const second = await underWrites(cluster, async () => {
      await cluster.edit('controlPlane', { rollout: { after: now() } });
      await cluster.until('the control plane rolls', () => cluster.created.controlPlane.length === 3);
      await cluster.edit('etcd', BACK === TO.etcd ? { rollout: { after: now() } } : { version: BACK });
      await cluster.settled();
    });
    expectRunning(second, { ...TO, etcd: BACK });
    expect(cluster.created.etcd).toHaveLength(3);
    expect(cluster.peak).toEqual({ etcd: 2, controlPlane: 2 });
    await expectConsistent(cluster);
  });

  test("a person's pause stops what it covers, survives, and ends when it is removed", async ({ create }) => {
    const cluster = await create('paused', { etcd: {} });
    const standsStill = async (kind) => {
      await cluster.waitsFor(kind, 'Paused');
      await sandbox.severalReconciles();
      expect(await cluster.condition(kind)).toMatchObject({ reason: 'Paused' });
    };
    // minReadySeconds holds the upgrade at a known place, until a pause has taken over.
    await cluster.edit('etcd', { minReadySeconds: 3600 });
    await cluster.upgrade(TO);
    await cluster.waitsFor('etcd', 'Soaking');
    const published = (await cluster.get('etcd')).status.endpoints;

    await cluster.pause('etcd');
    await cluster.edit('etcd', { minReadySeconds: 0 });
    await standsStill('etcd');
    expect((await cluster.get('etcd')).status.endpoints).toEqual(published);

    await cluster.pause('cluster');
    await cluster.pause('etcd', false);
    await standsStill('etcd');
    expect((await cluster.get('etcd')).status.endpoints).toEqual(published);

    await cluster.pause('controlPlane');
    await cluster.pause('cluster', false);
    await cluster.waitsFor('etcd', 'WaitingForControlPlane');
    await standsStill('controlPlane');
    expect((await cluster.get('etcd')).status.endpoints).not.toEqual(published);
    expect(await cluster.annotations('controlPlane')).toHaveProperty([ANNOTATION.paused], 'true');
    expect(cluster.created.controlPlane).toHaveLength(1);

    // An annotation that is set by hand doesn't remove a member that is in use, either.
    await cluster.annotate('etcd', { [ANNOTATION.upgradeComplete]: 'true' });
    await cluster.until('the mark is cleared', () => cluster.count('ClearUpgradeComplete'));
    expect(await cluster.voters()).toHaveLength(2);

    await cluster.pause('controlPlane', false);
    await cluster.settled();
    await expectConsistent(cluster);
  });

  test('with manual orchestration a person drives the upgrade, and Quorate adds no hold', async ({ create }) => {
    const cluster = await create('manual', { etcd: {} });
    await cluster.annotate('controlPlane', { [ANNOTATION.manualOrchestration]: 'true' });
    const report = await underWrites(cluster, async () => {
      await cluster.edit('etcd', { version: TO.etcd, minReadySeconds: 3600 });
      await cluster.waitsFor('etcd', 'Soaking');
      const written = await cluster.annotate('controlPlane', { note: 'written while etcd is upgrading' });
      expect(written.metadata.annotations).not.toHaveProperty([ANNOTATION.paused]);

      await cluster.pause('controlPlane');
      await cluster.edit('etcd', { minReadySeconds: 0 });
      await cluster.waitsFor('etcd', 'WaitingForControlPlane');
      await cluster.edit('controlPlane', { version: TO.kubernetes });
      await cluster.pause('controlPlane', false);
      await cluster.settled();
    });
    expectRunning(report, TO);
    expect([await cluster.count('HoldControlPlane'), await cluster.count('LiftHold')]).toEqual([0, 0]);
    expect(cluster.created.controlPlane).toHaveLength(2);
    await expectConsistent(cluster);
  });

  test('each thing that is missing is named, and correcting the spec is enough', async ({ apply }) => {
    const controlPlane = {
      version: 'v1.33.99',
      etcdClusterRef: { name: 'typo' },
      machineTemplate: machineTemplate('later'),
    };
    const cluster = await apply('missing', { controlPlane });
    await cluster.waitsFor('controlPlane', 'EtcdClusterNotFound', /"typo"/);
    const spec = { version: ABSENT, machineTemplate: machineTemplate('absent') };
    await cluster.kubectl(['apply', '-f', '-'], asList(etcdCluster('missing', spec)));
    await cluster.edit('controlPlane', { etcdClusterRef: { name: 'missing' } });

    await cluster.waitsFor('etcd', 'TemplateNotFound', /"absent"/);
    await cluster.edit('etcd', { machineTemplate: machineTemplate('missing') });
    await cluster.waitsFor('etcd', 'MachineBootFailed', new RegExp(RegExp.escape(ABSENT)));
    await cluster.edit('etcd', { version: FROM.etcd });

    await cluster.waitsFor('controlPlane', 'TemplateNotFound', /"later"/);
    await cluster.kubectl(['apply', '-f', '-'], asList(localTemplate('later')));
    await cluster.waitsFor('controlPlane', 'MachineBootFailed', /v1\.33\.99/);
    await cluster.edit('controlPlane', { version: FROM.kubernetes });
    await cluster.settled();

    // The same in a running cluster, where the way out is to go back.
    const before = [await cluster.names('etcd'), await cluster.names('controlPlane')];
    await cluster.edit('etcd', { version: ABSENT });
    await cluster.waitsFor('etcd', 'MachineBootFailed', new RegExp(RegExp.escape(ABSENT)));
    await cluster.edit('etcd', { version: FROM.etcd });
    await cluster.edit('controlPlane', { version: 'v1.34.99' });
    await cluster.waitsFor('controlPlane', 'MachineBootFailed', /v1\.34\.99/);
    await cluster.edit('controlPlane', { version: FROM.kubernetes });
    await cluster.settled();
    expect([await cluster.names('etcd'), await cluster.names('controlPlane')]).toEqual(before);
    await expectConsistent(cluster);
  });
});
