import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { destroy } from '../support/sandbox/e2e.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';
import { ON_REAL_MACHINES, TO } from '../support/objects/versions.ts';
import { MANAGEMENT_FAULTS, MEMBER_FAULTS } from './faults.ts';
import { checkUnderLoad } from './checks.ts';
import { drawRounds, keyOf, upTo } from './seeds.ts';

const WITHIN_STAGE_MS = 3000;
const remediation = { unhealthyAfterSeconds: 15, retryPeriodSeconds: 0 };
const external = (replicas) => ({ etcd: { replicas, remediation }, controlPlane: { remediation } });
const stacked = { controlPlane: { replicas: 3, remediation } };
const scale = (kind, replicas) => (cluster) => cluster.edit(kind, { replicas });

/**
 * `most` is the bound on machines. `stages` is how often a Machine is created, deleted or gone when nothing disturbs the
 * work. `robust` work leaves room for a fault in a member.
 */
const WORK = {
  'external upgrade': {
    stages: 12,
    shape: external(3),
    most: [6, 2],
    robust: true,
    start: (cluster) => cluster.upgrade(TO),
  },
  'one-member upgrade': { stages: 6, shape: external(1), most: [2, 2], start: (cluster) => cluster.upgrade(TO) },
  'external 3 → 5': { stages: 5, shape: external(3), most: [10, 2], robust: true, start: scale('etcd', 5) },
  'external 3 → 1': { stages: 7, shape: external(3), most: [6, 2], start: scale('etcd', 1) },
  'external repair': {
    stages: 6,
    shape: external(3),
    most: [3, 2],
    start: (cluster) => MEMBER_FAULTS['etcd leader killed'](undefined, cluster),
  },
  'stacked upgrade': {
    stages: 9,
    shape: stacked,
    most: [0, 4],
    robust: true,
    start: (cluster) => cluster.edit('controlPlane', { version: TO.kubernetes }),
  },
  'stacked 3 → 1': { stages: 4, shape: stacked, most: [0, 4], start: scale('controlPlane', 1) },
};

const moment = upTo(10_000).map((point) => point / 10_001);
const rounds = await drawRounds(
  {
    work: keyOf(WORK),
    management: fc.tuple(moment, keyOf(MANAGEMENT_FAULTS)),
    member: fc.tuple(moment, keyOf(MEMBER_FAULTS)),
  },
  50,
);

// A round has a sandbox to itself, and leaves it for the next if it passes.
const idle = [];
afterAll(() => Promise.all(idle.map((sandbox) => sandbox.down())));

for (const { seed, work, management, member } of rounds) {
  const { shape, stages, most, robust, start } = WORK[work];
  const faults = robust ? [management, member] : [management];
  const title = `seed ${seed}: ${work}; ${faults.map(([at, fault]) => `${fault} at ${Math.floor(at * 100)}%`).join('; ')}`;

  // Sandboxes with real machines take turns in the tests' network namespace.
  const options = { concurrent: !ON_REAL_MACHINES, timeout: (ON_REAL_MACHINES ? 30 : 10) * 60_000 };
  test(title, options, async ({ onTestFailed }) => {
    const sandbox = idle.pop() ?? new TestSandbox();
    onTestFailed(() => sandbox.down({ keepFiles: true }));
    if (sandbox.dir === '') await sandbox.up();
    const cluster = await sandbox.apply(`round-${seed}`, shape);
    await cluster.settled();

    // Faults are placed by progress: the clock would put them all in the first steps on a slow machine.
    const origin = cluster.history.length;
    const inflict = async ([at, fault]) => {
      await cluster.until(`it is time for "${fault}"`, async () => {
        const stage = cluster.history.length - origin;
        // The other fault may have made the work shorter.
        return stage >= Math.floor(at * stages) || (stage > 0 && (await cluster.waits()).length === 0);
      });
      await sleep(((at * stages) % 1) * WITHIN_STAGE_MS);
      await (MANAGEMENT_FAULTS[fault] ?? MEMBER_FAULTS[fault])(sandbox, cluster);
    };
    const figures = await checkUnderLoad(sandbox, cluster, async () => {
      await start(cluster);
      await Promise.all(faults.map(inflict));
      // After a late fault, `Settled` may date from before it.
      await sandbox.severalReconciles();
      await cluster.until('it is settled, with every member running', async () => {
        const before = await cluster.waits();
        const members = await cluster.members();
        return before.length === 0 && members.every(({ name }) => cluster.process('etcd', name));
      });
    });
    expect(cluster.peak.etcd).toBeLessThanOrEqual(most[0]);
    expect(cluster.peak.controlPlane).toBeLessThanOrEqual(most[1]);
    console.log(`seed ${seed}: ${figures}, ${cluster.history.length - origin} stages`);
    await destroy(cluster);
    cluster.close();
    idle.push(sandbox);
  });
}
