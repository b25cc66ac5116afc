import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { startWeb } from '../../tools/sandbox/demo/web.ts';
import { expectConsistent, losingNothing } from '../support/sandbox/e2e.ts';
import { LATE_DISK } from '../support/sandbox/late-disk.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { FROM } from '../support/objects/versions.ts';

const { test } = useRealSandbox();

const unhealthyAfterSeconds = 90;

test('a cluster with late data disks returns by itself from a long power cut, with nothing replaced', async ({
  create,
}) => {
  const remediation = { unhealthyAfterSeconds };
  const cluster = await create('power', {
    etcd: { replicas: 3, remediation, ...LATE_DISK },
    controlPlane: { remediation },
  });
  const url = await startWeb(cluster, FROM.kubernetes);
  const members = await cluster.names('etcd');
  const machines = [...members, ...(await cluster.names('controlPlane')), 'power-worker'];
  const ids = async () => (await cluster.members()).map(({ id }) => id).sort();
  const before = { history: [...cluster.history], ids: await ids() };

  await losingNothing(cluster, async () => {
    await sleep(3000);
    const guests = machines.map((name) => guestOf(cluster, name));
    await Promise.all(guests.map((guest) => guest.cutPower()));
    expect([...cluster.processes('etcd'), ...cluster.processes('kube-apiserver')]).toEqual([]);
    // The cut outlasts the time after which a single silent machine would be replaced.
    await sleep((unhealthyAfterSeconds + 15) * 1000);
    expect(await cluster.waits()).not.toEqual([]);
    for (const guest of guests) guest.powerOn();
    await cluster.settled();
  });

  await cluster.until(
    'the Pod answers again',
    async () => (await fetch(url, { signal: AbortSignal.timeout(3000) })).ok,
  );
  expect({ history: cluster.history, ids: await ids() }).toEqual(before);
  await expectConsistent(cluster);
  for (const member of members) expect(await runIn(cluster, member, 'ls /srv/disk')).toBe('member');
});
