import { expect } from 'vitest';
import { LABEL } from '../../lib/api/names.ts';
import { FROM, TO } from '../support/objects/versions.ts';
import { backupsOf, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';
import { drawRounds, keyOf, upTo } from './seeds.ts';

// For etcd and for the API server, one Machine is created, one is deleted, and that one is gone.
const STAGES = 6;

const { sandbox, test } = useSandbox();

for (const { seed, stage, fault } of await drawRounds({ stage: upTo(STAGES), fault: keyOf(MANAGEMENT_FAULTS) })) {
  test(`seed ${seed}: undo; ${fault} at stage ${stage}`, { timeout: 20 * 60_000 }, async ({ create }) => {
    const cluster = await create(`undo-${seed}`, { etcd: { backup: { storage: SANDBOX_STORAGE } } });
    const kept = await fill(cluster, 'kept', 5);
    await cluster.upgrade(TO);
    await cluster.settled();
    await fill(cluster, 'undone', 5);
    const backup = (await backupsOf(cluster)).find(({ metadata }) => metadata.labels?.[LABEL.trigger] === 'upgrade');

    const origin = cluster.history.length;
    const inflict = async () => {
      await cluster.until(`it is time for "${fault}"`, () => cluster.history.length - origin >= stage);
      await MANAGEMENT_FAULTS[fault](sandbox, cluster);
    };
    const [{ status }] = await Promise.all([restore(cluster, 'back', { backup: backup.metadata.name }), inflict()]);
    expect(status.phase).toBe('Completed');
    await sandbox.severalReconciles();
    await cluster.settled();

    const [etcd, controlPlane] = [await cluster.get('etcd'), await cluster.get('controlPlane')];
    expect({ etcd: etcd.status.members[0].version, kubernetes: controlPlane.status.version }).toEqual(FROM);
    expect(await filled(cluster)).toEqual(kept);
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
  });
}
