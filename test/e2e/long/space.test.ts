import { describe, expect } from 'vitest';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { fill, hasCondition } from '../../support/sandbox/backups.ts';
import { expectNoWrites, expectConsistent, losingNothing, useSandbox } from '../../support/sandbox/e2e.ts';
import { endpointOf, nameOf } from '../../support/sandbox/test-cluster.ts';
import { TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();
const MIB = 1024 ** 2;
const QUOTA = 8 * MIB;
const extraArgs = [{ name: 'quota-backend-bytes', value: String(QUOTA) }];
const remediation = { unhealthyAfterSeconds: 10, retryPeriodSeconds: 0 };

const statusOf = (cluster, machine) => cluster.atMember(endpointOf(machine), (member) => member.status());

/** Rewrites one object until `isEnough`, so that all but its last version is history. */
function churn(cluster, isEnough) {
  return cluster.workload(async (api) => {
    for (let round = 0; !(await isEnough(round)); round++) {
      const value = `${Date.now()} ${round}`.padEnd(MIB / 8);
      await api.patch(CONFIG_MAPS, { namespace: 'default', name: 'churned-0' }, { data: { value } });
    }
  });
}

describe.concurrent('space', () => {
  const stacked = { kubeadmConfigSpec: { clusterConfiguration: { etcd: { local: { extraArgs } } } } };
  test.for([
    { name: 'external', ownerKind: 'etcd', shape: { etcd: { replicas: 3, extraArgs } } },
    { name: 'stacked', ownerKind: 'controlPlane', shape: { controlPlane: stacked } },
  ])(
    '$name etcd is warned of its quota, and comes back from NOSPACE',
    async ({ name, ownerKind, shape }, { create }) => {
      const cluster = await create(name, shape);
      const ids = async () => (await cluster.members()).map(({ id }) => id).sort();
      const [members, history, machines] = [await ids(), [...cluster.history], await cluster.machines(ownerKind)];
      await fill(cluster, 'churned', 1);
      await churn(cluster, async () => (await statusOf(cluster, machines[0])).sizeBytes > 0.82 * QUOTA);
      expect(await hasCondition(cluster, ownerKind, 'SpaceAvailable', 'NearQuota')).toMatchObject({ status: 'False' });
      expect((await cluster.get(ownerKind)).status.quotaBytes).toBe(QUOTA);

      await expect(churn(cluster, (round) => round > 200)).rejects.toThrow(/database space exceeded/);
      await cluster.until('it takes writes', () => fill(cluster, `after-${Date.now()}`, 1));
      await hasCondition(cluster, ownerKind, 'SpaceAvailable', 'BelowQuota');
      await cluster.settled();
      for (const machine of machines) {
        const { alarms, sizeBytes } = await statusOf(cluster, machine);
        expect(alarms).toEqual([]);
        expect(sizeBytes).toBeLessThan(QUOTA / 2);
      }
      expect([await ids(), cluster.history]).toEqual([members, history]);
      await expectNoWrites(sandbox, cluster);
    },
  );

  test('members are defragmented in turn, the leader last, and an upgrade waits for that', async ({ create }) => {
    const cluster = await create('defrag', { etcd: { replicas: 3, remediation } });
    const machines = await cluster.machines('etcd');
    await fill(cluster, 'churned', 1);
    await churn(cluster, (round) => round === 160);
    const { revision } = await statusOf(cluster, machines[0]);
    await cluster.atMember(endpointOf(machines[0]), (member) => member.compact(revision));
    const leader = await cluster.leader();
    const followers = machines.filter((machine) => nameOf(machine) !== leader);
    const [history, earlier] = [[...cluster.history], (await cluster.steps()).length];
    const stepsOf = async (pattern) => (await cluster.steps()).slice(earlier).filter((step) => pattern.test(step));

    await losingNothing(cluster, async () => {
      // A defragmentation waits for a snapshot that is being read, and its member answers nothing meanwhile.
      await cluster.atMember(endpointOf(machines.find((machine) => nameOf(machine) === leader)), async (member) => {
        const snapshot = member.snapshot(new AbortController().signal)[Symbol.asyncIterator]();
        await snapshot.next();
        await cluster.edit('etcd', { defragmentation: { minFreeMiB: 10 } });
        await cluster.until('it is the turn of the leader', async () => (await stepsOf(/: Defragment/)).length === 3);
        for (const follower of followers) expect((await statusOf(cluster, follower)).sizeBytes).toBeLessThan(10 * MIB);
        expect(await cluster.leader()).not.toBe(leader);

        await cluster.edit('etcd', { version: TO.etcd });
        await cluster.waitsFor('etcd', 'Defragmenting');
        for (let waited = 0; waited < 3; waited++) await sandbox.severalReconciles();
        await expect(member.proveQuorum()).rejects.toThrow(/deadline/i);
        expect(cluster.history).toEqual(history);
        await snapshot.return();
      });
      await cluster.until('new members vote', async () => (await cluster.voters()).length === 6);
      await cluster.replaced(...machines.map(nameOf));
    });

    const order = (await stepsOf(/^(StartDefragmentation|MoveLeader|CreateEtcdMachine|RemoveMember):/)).map(
      (step) => step.split(':')[0],
    );
    expect(order.slice(0, 5).join(' ')).toBe(
      'StartDefragmentation StartDefragmentation MoveLeader StartDefragmentation CreateEtcdMachine',
    );
    expect(order.slice(4, order.lastIndexOf('RemoveMember'))).not.toContain('StartDefragmentation');
    expect((await stepsOf(/: Defragment/))[2]).toContain(leader);
    expect(cluster.created.etcd).toHaveLength(6);
    await expectConsistent(cluster);
  });
});
