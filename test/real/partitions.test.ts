import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect } from 'vitest';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { summarize } from '../../tools/sandbox/demo/upgrade.ts';
import { expectRunning, expectConsistent, losingNothing, underWrites } from '../support/sandbox/e2e.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { TO } from '../support/objects/versions.ts';

const { sandbox, test } = useRealSandbox();

const ETCDCTL = 'cd /etc/etcd; bin/etcdctl --cacert pki/ca.crt --cert pki/client.crt --key pki/client.key';

// Each test leaves the cluster whole, for the next.
let cluster;
beforeAll(async () => {
  cluster = await sandbox.apply('demo', { etcd: { replicas: 3 } });
  await cluster.settled();
}, 900_000);

test('a member that only Quorate cannot reach goes on serving, and is left alone', async ({ onTestFinished }) => {
  const unhealthyAfterSeconds = 20;
  await cluster.edit('etcd', { remediation: { unhealthyAfterSeconds } });
  onTestFinished(() => cluster.edit('etcd', { remediation: null }));
  await cluster.settled();
  const { name } = (await cluster.members()).find(({ leader }) => !leader);
  const history = [...cluster.history];
  const guest = guestOf(cluster, name);

  await underWrites(cluster, async () => {
    await guest.partition('quorate');
    await cluster.until('status names the member', async () => (await cluster.waits()).join().includes(name));
    await sleep(unhealthyAfterSeconds * 1000);
    await sandbox.severalReconciles();
    expect(await runIn(cluster, name, `${ETCDCTL} --endpoints https://127.0.0.1:2379 put still serving`)).toBe('OK');
    await guest.partition(undefined);
    await cluster.settled();
  });
  expect(cluster.history).toEqual(history);
  await expectConsistent(cluster);
});

test('the leader is cut off from its peers but not from clients in mid-upgrade, and the upgrade ends', async () => {
  const report = await losingNothing(cluster, async () => {
    await cluster.upgrade(TO);
    await cluster.until('a new member votes', async () => (await cluster.voters()).length > 3);
    const leader = await cluster.leader();
    const { host } = cluster.process('etcd', leader);
    await guestOf(cluster, leader).partition('peers');
    const status = await cluster.atMember(`https://${host}:2379`, (member) => member.status());
    expect(status.version).toMatch(/^3\./);
    await cluster.until('the others have a new leader', async () => (await cluster.leader()) !== leader);
    await cluster.replaced(leader);
  });
  console.log(summarize(report), report.failures);
  expectRunning(report, TO);
  await expectConsistent(cluster);
  expect(cluster.peak.etcd).toBeLessThanOrEqual(6);
});

test('API servers are taken off a leader that is cut off from its peers but not from clients', async () => {
  // An ordinary repair would come too late for this test.
  await cluster.edit('etcd', { remediation: { unhealthyAfterSeconds: 3600 } });
  await cluster.settled();
  const [leader, servers] = [await cluster.leader(), await cluster.names('controlPlane')];
  let cutAt;
  const report = await losingNothing(cluster, async () => {
    await guestOf(cluster, leader).partition('peers');
    cutAt = Date.now();
    await cluster.until('status names the member', async () => (await cluster.waits()).join().includes(leader));
    await cluster.until('its machine has gone', () => cluster.history.includes(`gone ${leader}`));
    // The API server is still the one that was given the member's address, and none of these may fail.
    for (let number = 0; number < 20; number++) {
      await cluster.workload((api) =>
        api.create(CONFIG_MAPS, { metadata: { namespace: 'default', name: `after-${number}` } }),
      );
    }
    expect(await cluster.names('controlPlane')).toEqual(expect.arrayContaining(servers));
    await cluster.replaced(...servers);
  });
  const last = report.failures.at(-1)?.at ?? cutAt;
  console.log(`The last failed write came ${(last - cutAt) / 1000} s after the cut.\n${summarize(report)}`);
  await expectConsistent(cluster);
});
