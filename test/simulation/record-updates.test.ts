import { expect, test } from 'vitest';
import { converge } from '../../tools/simulator/engine/clock.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';
import { recordIn } from '../../tools/simulator/cluster/record.ts';
import { shortName } from '../../tools/simulator/cluster/queries.ts';

test("a rollout keeps its machines' states in the record without an extra reconcile", async () => {
  const simulation = await given('cp=3');
  await perform(simulation, 'set cp version v1.34.3');
  await converge(simulation);
  const { timers } = recordIn(simulation.state).controlPlane;
  expect(Object.entries(timers).map(([name, { state }]) => `${shortName(name)} ${state}`)).toEqual([
    'cp-4 healthy',
    'cp-5 healthy',
    'cp-6 healthy',
  ]);
  expect(transcriptOf(simulation)).toContain('Create demo-cp-6');
  expect(transcriptOf(simulation)).not.toContain('Save the observed state');
});
