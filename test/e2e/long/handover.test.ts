import { describe, expect } from 'vitest';
import { ANNOTATION, LABEL, recordName } from '../../../lib/api/names.ts';
import {
  expectRunning,
  expectNoWrites,
  expectConsistent,
  HOOK,
  now,
  underWrites,
  useSandbox,
} from '../../support/sandbox/e2e.ts';
import { asList, localTemplate, machineTemplate } from '../../support/objects/manifests.ts';
import { endpointOf } from '../../support/sandbox/test-cluster.ts';
import { FROM, TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();

describe.concurrent('the handover of external etcd', () => {
  test('it scales 1 → 5, upgrades five members, and scales back to 3 and 1', async ({ create }) => {
    const cluster = await create('sizes', { etcd: {} });
    const scale = async (replicas) => {
      await cluster.kubectl(['scale', 'etcdcluster/sizes', `--replicas=${replicas}`]);
      await cluster.settled();
      await expectConsistent(cluster);
    };
    await underWrites(cluster, () => scale(5));
    expectRunning(await underWrites(cluster, () => cluster.upgrade(TO).then(() => cluster.settled())), TO);
    expect([cluster.created.etcd.length, cluster.peak.etcd]).toEqual([10, 10]);

    const leader = await cluster.leader();
    await cluster.editMachine(leader, { annotations: { [ANNOTATION.deleteMachine]: '' } });
    await underWrites(cluster, () => scale(3));
    expect(await cluster.names('etcd')).not.toContain(leader);
    await underWrites(cluster, () => scale(1));
    expect(cluster.created.controlPlane).toHaveLength(5);
  });

  test('rollout.after keeps one member in each zone, though someone takes the retiring label off', async ({
    create,
  }) => {
    const cluster = await create('zones', { etcd: { replicas: 3 }, zones: ['a', 'b', 'c'] });
    const old = await cluster.names('etcd');
    await underWrites(cluster, async () => {
      await cluster.edit('etcd', { rollout: { after: now() } });
      await cluster.until('a new member votes', async () => (await cluster.voters()).length > 3);
      for (const name of old) await cluster.editMachine(name, { labels: { [LABEL.retiring]: null } });
      await cluster.settled();
    });
    expect([cluster.created.etcd.length, cluster.peak.etcd]).toEqual([6, 6]);
    expect((await cluster.machines('etcd')).map(({ spec }) => spec.failureDomain).sort()).toEqual(['a', 'b', 'c']);
    expect(await cluster.condition('etcd', 'FailureDomainsSpread')).toMatchObject({ status: 'True' });
    await expectConsistent(cluster);
  });

  test('on one member, three changes in quick succession converge on the last', async ({ create }) => {
    const cluster = await create('fickle', { etcd: {} });
    await cluster.kubectl(['apply', '-f', '-'], asList(localTemplate('second'), localTemplate('third')));
    await underWrites(cluster, async () => {
      await cluster.edit('etcd', { version: TO.etcd });
      await cluster.until('new endpoints are published', async () => (await cluster.count('PublishEndpoints')) >= 2);
      await cluster.edit('etcd', { machineTemplate: machineTemplate('second') });
      await cluster.until('a third machine exists', () => cluster.created.etcd.length >= 3);
      await cluster.edit('etcd', { machineTemplate: machineTemplate('third') });
      await cluster.settled();
    });
    const [name] = await cluster.names('etcd');
    const machine = JSON.parse(await cluster.kubectl(['get', 'localmachine', name, '-o', 'json']));
    expect(machine.metadata.annotations[ANNOTATION.clonedFromName]).toBe('third');
    expect(cluster.peak).toEqual({ etcd: 2, controlPlane: 2 });
    await expectConsistent(cluster);
  });

  test('an old API server that a hook holds keeps serving, and keeps its member', async ({ create }) => {
    const cluster = await create('hooked', { etcd: {} });
    const [[server], [member]] = [await cluster.names('controlPlane'), await cluster.machines('etcd')];
    await cluster.editMachine(server, { annotations: { [HOOK]: '' } });
    await underWrites(cluster, async () => {
      await cluster.upgrade(TO);
      await cluster.until('the old server is deleted', () => cluster.history.includes(`deleting ${server}`));
      await cluster.waitsFor('etcd', 'WaitingForControlPlane', new RegExp(server));
      await sandbox.severalReconciles();
      expect(await cluster.voters()).toHaveLength(2);
      expect(cluster.etcdServersOf(server)).toEqual([endpointOf(member)]);
      expect(await cluster.annotations('etcd')).not.toHaveProperty([ANNOTATION.upgradeComplete]);
      await cluster.editMachine(server, { annotations: { [HOOK]: null } });
      await cluster.settled();
    });
    await expectConsistent(cluster);
  });

  test('a bad flag, then a third and valid spec: the broken machine goes first', async ({ create }) => {
    const cluster = await create('flags', { etcd: {} });
    const apiServer = (name) => ({ clusterConfiguration: { apiServer: { extraArgs: [{ name, value: '2' }] } } });
    await underWrites(cluster, async () => {
      await cluster.edit('etcd', { extraArgs: [{ name: 'no-such-flag', value: '1' }] });
      await cluster.waitsFor('etcd', 'MachineJoining', /learner has not started/);
      await cluster.edit('etcd', { extraArgs: [{ name: 'snapshot-count', value: '5000' }] });
      await cluster.settled();
      await cluster.edit('controlPlane', { kubeadmConfigSpec: apiServer('no-such-flag') });
      await cluster.waitsFor('controlPlane', 'MachineBootFailed', /no-such-flag/);
      await cluster.edit('controlPlane', { kubeadmConfigSpec: apiServer('v') });
      await cluster.settled();
    });
    const deleted = (name) => cluster.history.indexOf(`deleting ${name}`);
    const { etcd, controlPlane } = cluster.created;
    expect(deleted(etcd[1])).toBeLessThan(deleted(etcd[0]));
    expect(deleted(controlPlane[2])).toBeLessThan(deleted(controlPlane[1]));
    expect(cluster.commandLine('etcd', etcd[2])).toContain('--snapshot-count=5000');
    expect(cluster.commandLine('kube-apiserver', controlPlane[3])).toContain('--v=2');
    await expectConsistent(cluster);
  });

  test('deleting the only healthy member hands it over; a lost record and status are rebuilt', async ({ create }) => {
    const cluster = await create('rebuilt', { etcd: {} });
    const [member] = await cluster.names('etcd');
    await underWrites(cluster, () => cluster.deleteMachine(member).then(() => cluster.replaced(member)));

    const { etcd, nextMachine } = await cluster.record();
    await cluster.pause('cluster');
    await cluster.waitsFor('etcd', 'Paused');
    await cluster.kubectl(['delete', 'configmap', recordName('rebuilt')]);
    const wipe = ['--subresource=status', '--type=merge', '-p', '{"status":null}'];
    await cluster.kubectl(['patch', 'etcdcluster/rebuilt', 'controlplane/rebuilt', ...wipe]);
    await cluster.pause('cluster', false);
    await cluster.settled();
    expect(await cluster.record()).toMatchObject({
      nextMachine,
      etcd: { clusterId: etcd.clusterId, endpoints: etcd.endpoints },
      controlPlane: { initialized: true },
    });
    expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([2, 2]);
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
  });

  test("a control plane runs on someone else's etcd, whose endpoints are the user's", async ({ apply }) => {
    const lender = await apply('lender', { etcd: {} });
    await lender.pause('controlPlane');
    const { status } = await lender.until('etcd is up', async () => {
      const etcd = await lender.get('etcd');
      return etcd.status?.endpoints && etcd;
    });
    const onEtcd = (endpoints) => ({
      kubeadmConfigSpec: { clusterConfiguration: { etcd: { external: { endpoints } } } },
    });
    const cluster = await apply('borrower', { controlPlane: onEtcd(status.endpoints) });
    await cluster.waitsFor('controlPlane', 'SecretNotFound', /borrower-etcd/);
    for (const purpose of ['etcd', 'apiserver-etcd-client']) {
      const { data, type } = JSON.parse(await lender.kubectl(['get', 'secret', `lender-${purpose}`, '-o', 'json']));
      const metadata = { name: `borrower-${purpose}`, labels: { [LABEL.clusterName]: 'borrower' } };
      await cluster.kubectl(['create', '-f', '-'], asList({ apiVersion: 'v1', kind: 'Secret', metadata, type, data }));
    }
    await cluster.settled();

    const endpoints = [...status.endpoints, status.endpoints[0].replace(/2379$/, '2399')];
    await cluster.edit('controlPlane', { version: FROM.kubernetes, ...onEtcd(endpoints) });
    await cluster.settled();
    expect(cluster.created.controlPlane).toHaveLength(2);
    expect(cluster.etcdServersOf(cluster.created.controlPlane[1])).toEqual(endpoints);
    await lender.pause('controlPlane', false);
  });
});
