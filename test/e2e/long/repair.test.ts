import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readlinkSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { LOCAL_MACHINES } from '../../../tools/sandbox/crds/provider.ts';
import { expectNoWrites, expectConsistent, losingNothing, underWrites, useSandbox } from '../../support/sandbox/e2e.ts';
import { asList, localTemplate, machineTemplate } from '../../support/objects/manifests.ts';
import { endpointOf, nameOf } from '../../support/sandbox/test-cluster.ts';
import { TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();
const QUICK = { unhealthyAfterSeconds: 5, retryPeriodSeconds: 0 };

async function aFollower(cluster) {
  const leader = await cluster.leader();
  return (await cluster.machines('etcd')).find((machine) => nameOf(machine) !== leader);
}

/**
 * Kills a machine's etcd, and starts it again with other flags. It dies with the machine, as it would on a real one.
 */
async function restartWith(cluster, name, rewrite, onTestFinished) {
  const { pid } = cluster.process('etcd', name);
  const [command, ...args] = cluster.commandLine('etcd', name);
  const cwd = readlinkSync(`/proc/${pid}/cwd`);
  cluster.signal('etcd', name, 'SIGKILL');
  await cluster.until('it has died', () => !cluster.process('etcd', name));
  const child = spawn(command, rewrite(args), { cwd, stdio: 'ignore' });
  await once(child, 'spawn');
  const watch = setInterval(() => cluster.history.includes(`gone ${name}`) && child.kill('SIGKILL'), 100);
  onTestFinished(() => {
    clearInterval(watch);
    child.kill('SIGKILL');
  });
}

describe.concurrent('repair of external etcd', () => {
  test('a dead member is replaced, and then the last API server is', async ({ create }) => {
    const cluster = await create('repair', {
      etcd: { replicas: 3, remediation: QUICK },
      controlPlane: { remediation: QUICK },
    });
    await losingNothing(cluster, async () => {
      const leader = await cluster.leader();
      cluster.signal('etcd', leader, 'SIGKILL');
      await cluster.replaced(leader);
      expect(cluster.peak.etcd).toBe(3);
      await expectConsistent(cluster);

      const [server] = await cluster.names('controlPlane');
      cluster.signal('kube-apiserver', server, 'SIGKILL');
      await cluster.replaced(server);
      expect(cluster.history.at(-2)).toBe(`gone ${server}`);
    });
    await expectConsistent(cluster);
  });

  test('a member that recovers in time stays, and one that is killed is removed, then replaced', async ({ create }) => {
    const cluster = await create('recover', { etcd: { replicas: 3 }, zones: ['a', 'b'] });
    expect(await cluster.condition('etcd', 'FailureDomainsSpread')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('2 of 3 voters are in the failure domain a'),
    });
    const frozen = nameOf(await aFollower(cluster));
    const killed = (await cluster.names('etcd')).findLast((name) => name !== frozen);
    await losingNothing(cluster, async () => {
      cluster.signal('etcd', frozen, 'SIGSTOP');
      await cluster.waitsFor('etcd', 'MachineUnhealthy', new RegExp(frozen));
      expect(await cluster.annotations('controlPlane')).not.toHaveProperty([ANNOTATION.paused]);
      cluster.signal('etcd', frozen, 'SIGCONT');
      await cluster.settled();

      await cluster.edit('etcd', { remediation: { ...QUICK, enabled: false } });
      cluster.signal('etcd', killed, 'SIGKILL');
      await cluster.waitsFor('etcd', 'RepairDisabled', new RegExp(killed));
      await cluster.edit('etcd', { remediation: { enabled: true } });
      await cluster.replaced(killed);
    });
    expect(await cluster.voters()).toContain(frozen);
    expect([cluster.created.etcd.length, cluster.peak.etcd]).toEqual([4, 3]);
    await expectConsistent(cluster);
  });

  test('while most members are silent nothing changes, and status says what is known', async ({ create }) => {
    const cluster = await create('quorum', {
      etcd: { replicas: 3, remediation: QUICK },
      controlPlane: { remediation: QUICK },
    });
    const stopped = (await cluster.names('etcd')).slice(1);
    const { endpoints } = (await cluster.get('etcd')).status;
    const history = [...cluster.history];
    for (const name of stopped) cluster.signal('etcd', name, 'SIGSTOP');
    // Stopped members can't be told from ones that go on behind a partition.
    await cluster.waitsFor('etcd', 'EtcdUnreachable', /can reach no quorum.*If they are lost for good/);
    await cluster.waitsFor('controlPlane', 'WaitingForEtcd', /can't be asked/);
    await sandbox.severalReconciles();
    await sandbox.severalReconciles();
    expect(await cluster.condition('etcd', 'Available')).toMatchObject({ status: 'Unknown' });
    expect((await cluster.get('etcd')).status.endpoints).toEqual(endpoints);

    // An API server takes a while to find etcd again, and must get its own grace period for that.
    await cluster.edit('controlPlane', { remediation: null });
    for (const name of stopped) cluster.signal('etcd', name, 'SIGCONT');
    await cluster.settled();
    expect(cluster.history).toEqual(history);
  });

  test('a learner that stalls gets no vote and no endpoint, and nothing is removed', async ({ create }) => {
    const cluster = await create('stall', { etcd: {} });
    const [old] = await cluster.machines('etcd');
    const slow = localTemplate('slow', { bootDelaySeconds: 5 });
    await cluster.kubectl(['apply', '-f', '-'], asList(slow));
    await cluster.edit('etcd', { machineTemplate: machineTemplate('slow') });
    await cluster.waitsFor('etcd', 'MachineBooting');
    // The learner is added by hand, so that it can be stopped between its start and its promotion.
    await cluster.pause('etcd');
    const fresh = await cluster.until('it has booted', async () =>
      (await cluster.machines('etcd')).slice(1).find(({ status }) => status?.addresses),
    );
    await cluster.atMember(endpointOf(old), (member) => member.addLearner(peerUrl(fresh.status.addresses[0].address)));
    await cluster.until('it has started', async () => (await cluster.members()).every(({ name }) => name));
    cluster.signal('etcd', nameOf(fresh), 'SIGSTOP');

    await underWrites(cluster, async () => {
      await cluster.pause('etcd', false);
      await cluster.waitsFor('etcd', 'MachineJoining');
      await sandbox.severalReconciles();
      expect(await cluster.voters()).toEqual([nameOf(old)]);
      expect((await cluster.get('etcd')).status.endpoints).toEqual([endpointOf(old)]);
      cluster.signal('etcd', nameOf(fresh), 'SIGCONT');
      await cluster.settled();
    });
    expect(await cluster.voters()).toEqual([nameOf(fresh)]);
  });

  test('a learner that never starts is removed by ID, retries end at maxRetry, and the next join works', async ({
    create,
  }) => {
    const cluster = await create('learner', { etcd: {} });
    const remediation = { bootTimeoutSeconds: 6, retryPeriodSeconds: 1, maxRetry: 1 };
    await cluster.edit('etcd', { extraArgs: [{ name: 'no-such-flag', value: '1' }], remediation });
    const learner = await cluster.until('it is added', async () => (await cluster.members()).find((m) => m.learner));
    await cluster.waitsFor('etcd', 'RepairGaveUp');
    expect(await cluster.steps()).toContainEqual(expect.stringContaining(`RemoveMember: Remove member ${learner.id}`));
    expect(cluster.created.etcd).toHaveLength(4);
    await expectNoWrites(sandbox, cluster);

    await cluster.edit('etcd', { extraArgs: null, version: TO.etcd, remediation: null });
    await cluster.settled();
    await expectConsistent(cluster);
  });

  test('an unrelated etcd on the address of a member is not counted', async ({ create, onTestFinished }) => {
    const cluster = await create('impostor', { etcd: { replicas: 3 } });
    const victim = await aFollower(cluster);
    const alone = (args) => [
      ...args.filter((arg) => !/^--(initial-cluster|data-dir)/.test(arg)),
      `--data-dir=${sandbox.dir}/impostor`,
      `--initial-cluster=${nameOf(victim)}=${peerUrl(victim.status.addresses[0].address)}`,
    ];
    await restartWith(cluster, nameOf(victim), alone, onTestFinished);
    await cluster.waitsFor('etcd', 'MachineUnhealthy', /belongs to another etcd cluster/);
    expect((await cluster.get('etcd')).status.readyReplicas).toBe(2);
    await cluster.edit('etcd', { remediation: QUICK });
    await cluster.replaced(nameOf(victim));
    expect((await cluster.get('etcd')).status.endpoints).not.toContain(endpointOf(victim));
    await expectConsistent(cluster);
  });

  test('a member that comes back on another address with its old data is replaced', async ({
    create,
    onTestFinished,
  }) => {
    const cluster = await create('moved', { etcd: { replicas: 3 } });
    const victim = await aFollower(cluster);
    const { address: before } = victim.status.addresses[0];
    const address = before.replace(/^(\d+\.\d+)\.\d+/, '$1.200');
    // The provider is kept from putting the old address back.
    const pause = (value) =>
      cluster.kube.patch(LOCAL_MACHINES, victim.metadata, {
        metadata: { annotations: { [ANNOTATION.paused]: value } },
      });
    await pause('true');
    await cluster.pause('etcd');
    const move = (args) => args.map((arg) => arg.replaceAll(`//${before}:`, `//${address}:`));
    await restartWith(cluster, nameOf(victim), move, onTestFinished);
    const status = { addresses: [{ type: 'InternalIP', address }] };
    await cluster.kube.patch(LOCAL_MACHINES, victim.metadata, { status }, 'status');
    await cluster.until('the Machine shows it', async () =>
      (await cluster.machines('etcd')).some((machine) => endpointOf(machine).includes(address)),
    );
    await cluster.pause('etcd', false);
    await cluster.until('it is deleted', () => cluster.history.includes(`deleting ${nameOf(victim)}`));
    await cluster.until('its member has gone', async () => !(await cluster.voters()).includes(nameOf(victim)));
    await pause(null);
    await cluster.replaced(nameOf(victim));
    await expectConsistent(cluster);
  });

  test('a member that dies in a rollout does not stop it', async ({ create }) => {
    const cluster = await create('midway', { etcd: { replicas: 3, remediation: QUICK } });
    await losingNothing(cluster, async () => {
      const victim = nameOf(await aFollower(cluster));
      await cluster.upgrade(TO);
      await cluster.until('a new member votes', async () => (await cluster.voters()).length > 3);
      cluster.signal('etcd', victim, 'SIGKILL');
      await cluster.settled();
    });
    expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([6, 2]);
    await expectConsistent(cluster);
  });

  test('API servers are replaced when they die, are marked, or fail a MachineHealthCheck', async ({ create }) => {
    const cluster = await create('servers', { etcd: {}, controlPlane: { replicas: 2, remediation: QUICK } });
    const oldest = async () => (await cluster.machines('controlPlane'))[0];
    const dead = nameOf(await oldest());
    cluster.signal('kube-apiserver', dead, 'SIGKILL');
    await cluster.replaced(dead);

    await underWrites(cluster, async () => {
      const marked = nameOf(await oldest());
      await cluster.editMachine(marked, { annotations: { [ANNOTATION.remediateMachine]: '' } });
      await cluster.replaced(marked);

      const failed = await oldest();
      const failedChecks = ['HealthCheckSucceeded', 'OwnerRemediated'].map((type) => ({
        ...failed.status.conditions[0],
        type,
        status: 'False',
      }));
      const status = { conditions: [...failed.status.conditions, ...failedChecks] };
      await cluster.kube.patch(MACHINES, failed.metadata, { status }, 'status');
      await cluster.replaced(nameOf(failed));
    });
    expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([5, 2]);
    await expectConsistent(cluster);
  });

  test('a first machine that never boots is given up, and another starts the cluster', async ({ apply }) => {
    const remediation = { bootTimeoutSeconds: 3, retryPeriodSeconds: 0 };
    const cluster = await apply('unbooted', { etcd: { remediation }, machine: { bootDelaySeconds: 3600 } });
    await cluster.until('a second machine tries', () => cluster.created.etcd.length >= 2);
    await cluster.edit('etcd', { remediation: { bootTimeoutSeconds: 3600 } });
    await cluster.kubectl(['apply', '-f', '-'], asList(localTemplate('unbooted', { bootDelaySeconds: 0 })));
    await cluster.edit('etcd', { rollout: { after: new Date().toISOString() } });
    await cluster.settled();
    expect(cluster.peak.etcd).toBe(1);
    await expectConsistent(cluster);
  });
});
