import { expect, test } from 'vitest';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';

/** No worker stores a second CA or signing key for a cluster that has started, however late it is. */

const KEYS = [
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

test.each(KEYS)('with %s, a worker stalls as it issues the %s key, whose Secret is then lost', async (cluster, key) => {
  for (const fault of ['stall-before', 'stall-after', 'die-after', 'lose-reply']) {
    for (const verb of ['create', 'replace']) {
      const plan = `${fault} ${verb}-Secret-${key}`;
      const resume = fault.startsWith('stall') ? ['resume-worker'] : [];
      const lose = ['until shows its Node', `lose-secret ${key}`, ...resume, 'run 3'];
      expect((await survives(`given new ${cluster}`, plan, ...lose)).faults, plan).toBe(2);
    }
  }
});

test('a machine is not created with a CA that was lost after the decision, while a new CA is issued', async () => {
  const decided = ['given new etcd=1 cp=1', 'run 5', 'stall-before replace-ConfigMap', 'run 1'];
  const reissued = ['lose-secret managed-etcd', 'stall-before replace-Secret-managed-etcd', 'run 1'];
  expect((await survives(...decided, ...reissued, 'resume-worker', 'workers-down 5', 'resume-worker')).faults).toBe(4);
});
