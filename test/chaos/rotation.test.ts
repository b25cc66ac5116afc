import { expect } from 'vitest';
import { casIn } from '../../functions/observe/key-ring.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { expectConsistent, expectNoWrites, losingNothing, useSandbox } from '../support/sandbox/e2e.ts';
import { askForRotation, expectDropped, reachesPhase } from '../support/sandbox/rotation.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';
import { drawRounds, keyOf, oneOf } from './seeds.ts';

const CHOICES = {
  kind: oneOf(['etcd', 'controlPlane']),
  ending: oneOf(['finished', 'finished', 'taken back']),
  phase: oneOf(['TrustBoth', 'SignWithNew']),
  fault: keyOf(MANAGEMENT_FAULTS),
};

const { sandbox, test } = useSandbox();

for (const { seed, kind, ending, phase, fault } of await drawRounds(CHOICES, 4)) {
  const title = `seed ${seed}: a rotation of ${kind === 'etcd' ? 'external' : 'stacked'} etcd's CA; ${fault} in ${phase}; ${ending}`;
  test(title, { timeout: 20 * 60_000 }, async ({ create }) => {
    const cluster = await create(`rotate-${seed}`, kind === 'etcd' ? { etcd: {} } : {});
    const secret = { ...cluster.key, name: `${cluster.key.name}-${kind === 'etcd' ? 'managed-etcd' : 'etcd'}` };
    const old = await cluster.etcdCa();
    let added;

    await losingNothing(cluster, async () => {
      await askForRotation(cluster, kind, 1);
      await reachesPhase(cluster, kind, phase);
      added = casIn(await cluster.kube.get(SECRETS, secret)).find(({ key }) => key !== old.key);
      if (ending === 'taken back') await askForRotation(cluster, kind, 0);
      await MANAGEMENT_FAULTS[fault](sandbox, cluster);
      await reachesPhase(cluster, kind, 'Complete');
      await cluster.settled();
    });

    expect((await cluster.etcdCa()).key).toBe((ending === 'finished' ? added : old).key);
    await expectDropped(cluster, ending === 'finished' ? old : added, 1);
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
  });
}
