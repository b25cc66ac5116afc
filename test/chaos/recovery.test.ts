import { expect } from 'vitest';
import { backUp, fill, filled, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { destroy, expectConsistent, useSandbox } from '../support/sandbox/e2e.ts';
import { credentialsOf, expectNodes, quorateIn, saveStorageFile } from '../support/sandbox/recovery.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';
import { drawRounds, keyOf, upTo } from './seeds.ts';

const backup = { storage: SANDBOX_STORAGE };
const SHAPES = { etcdcluster: { etcd: { backup } }, controlplane: { controlPlane: { stackedEtcd: { backup } } } };

const { sandbox, test } = useSandbox();
const rounds = await drawRounds({ kind: keyOf(SHAPES), keys: upTo(4), fault: keyOf(MANAGEMENT_FAULTS) });

for (const { seed, kind, keys, fault } of rounds) {
  const title = `seed ${seed}: recovery of the ${kind}; ${fault} once ${keys} keys are back`;

  test(title, { timeout: 20 * 60_000 }, async ({ create }) => {
    const cluster = await create(`recover-${seed}`, SHAPES[kind]);
    const [credentials, kept] = [await credentialsOf(cluster), await fill(cluster, 'kept', 5)];
    expect((await backUp(cluster, 'last')).status.phase).toBe('Verified');
    const file = await saveStorageFile(cluster, kind);
    await destroy(cluster);
    await cluster.kubectl(['wait', '--for=delete', `localmachinetemplate/${cluster.key.name}`]);

    const recover = (...flags) => quorateIn(sandbox, 'recover', cluster.key.name, '--storage', file, ...flags);
    await recover('--yes', '--no-wait');
    await cluster.until(`it is time for "${fault}"`, async () => (await cluster.count('RestoreKey')) >= keys);
    await MANAGEMENT_FAULTS[fault](sandbox, cluster);
    await cluster.settled();
    expect(await recover('--timeout=5m')).toContain('creates nothing');

    await expectNodes(credentials, await cluster.names('controlPlane'));
    expect(await filled(cluster)).toEqual(kept);
    await expectConsistent(cluster);
  });
}
