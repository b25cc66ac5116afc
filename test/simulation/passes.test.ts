import { expect, test } from 'vitest';
import { converge } from './clock.ts';
import { perform } from './commands.ts';
import { given } from './history.ts';
import { transcriptOf } from './simulation.ts';
import { recordIn } from './truth.ts';

test("a rollout keeps its machines' states in the record without a pass for that alone", async () => {
  const simulation = await given('cp=3');
  await perform(simulation, 'set cp version v1.34.3');
  await converge(simulation);
  const { timers } = recordIn(simulation.state).controlPlane;
  expect(timers).toEqual(
    Object.fromEntries([4, 5, 6].map((number) => [`demo-cp-${number}`, expect.objectContaining({ state: 'healthy' })])),
  );
  expect(transcriptOf(simulation)).toContain('Create demo-cp-6');
  expect(transcriptOf(simulation)).not.toContain('Record what has changed');
});
