import { expect, test } from 'vitest';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';

/** No worker stores a second CA or signing key for a cluster that has started, however late it is. */

const ROOTS = [
  ['cp=1', 'etcd'],
  ['cp=1', 'ca'],
  ['cp=1', 'sa'],
  ['cp=1', 'proxy'],
  ['etcd=1 cp=1', 'managed-etcd'],
];

async function survives(...lines) {
  const simulation = await playScript([...lines, 'heal', 'converge'].join('\n'));
  expect(simulation.violation, transcriptOf(simulation)).toBeUndefined();
  return simulation;
}

test.each(ROOTS)('with %s, a worker freezes as it issues the %s key, whose Secret is then lost', async (world, key) => {
  for (const mishap of ['freeze', 'freeze-after', 'die-after', 'lose-reply']) {
    for (const verb of ['create', 'replace']) {
      const trap = `${mishap} ${verb}-Secret-${key}`;
      const lose = ['until shows its Node', `lose-secret ${key}`, 'thaw', 'run 3'];
      expect((await survives(`given new ${world}`, trap, ...lose)).faults, trap).toBe(2);
    }
  }
});

test('a machine that was decided on a CA that is then lost is not made beside a new one', async () => {
  const decided = ['given new etcd=1 cp=1', 'run 5', 'freeze replace-ConfigMap', 'run 1'];
  const reissued = ['lose-secret managed-etcd', 'freeze replace-Secret-managed-etcd', 'run 1'];
  expect((await survives(...decided, ...reissued, 'thaw', 'away 5', 'thaw')).faults).toBe(4);
});
