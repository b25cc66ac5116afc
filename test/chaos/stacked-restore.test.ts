import * as fc from 'fast-check';
import { expect } from 'vitest';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';

const FIRST_SEED = Number(process.env.CHAOS_SEED ?? 1);
const ROUNDS = Number(process.env.CHAOS_ROUNDS ?? 10);
// Three Machines are deleted, three are gone, and the first new one is created.
const STAGES = 7;

const { sandbox, test } = useSandbox();
const round = fc.record({
  stage: fc.noBias(fc.integer({ min: 0, max: STAGES })),
  fault: fc.noBias(fc.constantFrom(...Object.keys(MANAGEMENT_FAULTS))),
});

for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
  const [{ stage, fault }] = await fc.sample(round, { seed, numRuns: 1 });

  test(`seed ${seed}: stacked restore; ${fault} at stage ${stage}`, { timeout: 20 * 60_000 }, async ({ create }) => {
    const controlPlane = { replicas: 3, stackedEtcd: { backup: { storage: SANDBOX_STORAGE } } };
    const cluster = await create(`restore-${seed}`, { controlPlane });
    const [old, kept] = [await cluster.names('controlPlane'), await fill(cluster, 'kept', 5)];
    expect((await backUp(cluster, 'early')).status.phase).toBe('Verified');
    await fill(cluster, 'undone', 5);

    const origin = cluster.history.length;
    const inflict = async () => {
      await cluster.until('the restore has begun', () => cluster.count('BeginRestore'));
      await cluster.until(`it is time for "${fault}"`, () => cluster.history.length - origin >= stage);
      await MANAGEMENT_FAULTS[fault](sandbox, cluster);
    };
    const [{ status }] = await Promise.all([restore(cluster, 'back', { backup: 'early' }), inflict()]);
    expect(status.phase).toBe('Completed');
    await sandbox.severalReconciles();
    await cluster.replaced(...old);

    expect(await filled(cluster)).toEqual(kept);
    // The two etcd clusters never had a machine at the same time.
    const events = cluster.history.slice(origin).map((line) => line.split(' ')[0]);
    expect(events.lastIndexOf('gone')).toBeLessThan(events.indexOf('created'));
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
  });
}
