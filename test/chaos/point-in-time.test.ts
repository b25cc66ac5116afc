import { expect } from 'vitest';
import { formatKey } from '../../lib/api/cluster-key.ts';
import { SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent, useSandbox } from '../support/sandbox/e2e.ts';
import { expectRestoreToBeforeDeletion } from '../support/sandbox/point-in-time.ts';
import { MANAGEMENT_FAULTS, MEMBER_FAULTS } from './faults.ts';
import { drawRounds, keyOf } from './seeds.ts';

const rounds = await drawRounds(
  { management: keyOf(MANAGEMENT_FAULTS), member: keyOf(MEMBER_FAULTS), duringRestore: keyOf(MANAGEMENT_FAULTS) },
  5,
);

const { sandbox, test } = useSandbox();

for (const { seed, management, member, duringRestore } of rounds) {
  const title = `seed ${seed}: while changes are copied, workers killed, ${management} and ${member}; in the restore, ${duringRestore}`;
  test(title, { timeout: 15 * 60_000 }, async ({ create }) => {
    const remediation = { unhealthyAfterSeconds: 15, retryPeriodSeconds: 0 };
    const cluster = await create(`time-${seed}`, {
      etcd: { replicas: 3, remediation, backup: { storage: SANDBOX_STORAGE } },
    });
    async function earlier() {
      await MANAGEMENT_FAULTS['workers killed at work'](sandbox, cluster);
      await MANAGEMENT_FAULTS[management](sandbox, cluster);
      await MEMBER_FAULTS[member](sandbox, cluster);
      await cluster.until('it is settled, with every member running', async () => {
        const [waits, members] = [await cluster.waits(), await cluster.members()];
        return waits.length === 0 && members.every(({ name }) => cluster.process('etcd', name));
      });
      const healedAt = Date.now();
      await cluster.until('the log has caught up', () => {
        const { copied, error } = JSON.parse(sandbox.redis('get', `quorate:change-progress:${formatKey(cluster.key)}`));
        return copied.until > healedAt && !error;
      });
      // The restore has to replay what was copied during the faults.
      expect((await cluster.record()).changeLog).toHaveLength(1);
    }
    const during = () => MANAGEMENT_FAULTS[duringRestore](sandbox, cluster);
    await expectRestoreToBeforeDeletion(cluster, 'etcd', { earlier, during });
    await cluster.settled();
    await expectConsistent(cluster);
  });
}
