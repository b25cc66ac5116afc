import { expect } from 'vitest';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';
import { drawRounds, keyOf, upTo } from './seeds.ts';

// The first new Machine is created, three are deleted, and three are gone.
const STAGES = 7;

const { sandbox, test } = useSandbox();

for (const { seed, stage, fault } of await drawRounds({ stage: upTo(STAGES), fault: keyOf(MANAGEMENT_FAULTS) })) {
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
    // The first new machine was tried beside the old ones, and no other was created until they had gone.
    const events = cluster.history.slice(origin).map((line) => line.split(' ')[0]);
    expect(events.slice(0, events.lastIndexOf('gone')).lastIndexOf('created')).toBe(0);
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
  });
}
