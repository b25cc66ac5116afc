import { expect, test } from 'vitest';
import { findCondition } from '../../lib/kube/objects.ts';
import { insert, remove } from '../../tools/model/objects.ts';
import { machinesOf, objectOf, present } from '../../tools/simulator/cluster/queries.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { converge } from '../../tools/simulator/engine/clock.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';

test.each([
  { seconds: 50, waiting: 'etcd-1', reason: 'MachineJoining', kept: 'etcd-1' },
  { seconds: 7200, waiting: 'etcd-2', reason: 'NoRoute', kept: 'etcd-3' },
])('a private cluster starts when its control plane comes $seconds s after its EtcdCluster', async (expected) => {
  const simulation = await given('new etcd=1 cp=1 stable private');
  const { state } = simulation;
  const members = (): string[] => machinesOf(state, 'etcd').map(({ metadata }) => metadata.name.slice(-6));
  const controlPlane = present(objectOf(state, 'cp'), 'the ControlPlane');
  remove(state, controlPlane);

  await perform(simulation, `wait ${expected.seconds}`);
  expect(members()).toEqual([expected.waiting]);
  expect(findCondition(objectOf(state, 'etcd'), 'Settled')?.reason).toBe(expected.reason);

  insert(state, controlPlane);
  expect(await converge(simulation), transcriptOf(simulation)).toBe('converged');
  expect(members()).toEqual([expected.kept]);
});
