import { expect, test } from 'vitest';
import { exhaust, share } from '../../tools/simulator/search/exhaustive.ts';
import { play, playScript } from '../../tools/simulator/commands/history.ts';
import { explore } from '../../tools/simulator/search/random.ts';
import { sizeOf } from '../../tools/simulator/search/seen.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';

test.each([1, 2])('150 random histories from seed %i keep the invariants', async (seed) => {
  const { failure, counts } = await explore(seed, 150);
  if (failure) expect.fail(failure);
  // Histories that lose their quorum prove little about convergence, so they have to stay rare.
  expect(counts.converged).toBeGreaterThan(142);
});

test.each(['etcd=1 cp=1', 'cp=1'])(
  'every placement of one fault and one edit on %s keeps the invariants',
  async (given) => {
    const shared = share(2 ** 16);
    const { failure } = await exhaust({ given, faults: 1, edits: 1 }, shared);
    if (failure) expect.fail(failure);
    expect(sizeOf(shared.seen)).toBeGreaterThan(100);
  },
);

test('the script that is printed for a history plays the same history', async () => {
  const commands = ['stall-before etcd-', 'run 12', 'stop-keeping-quorum leader', 'run 5', 'resume-worker'];
  const { simulation, script } = await play({
    given: 'cp=3',
    opening: ['set cp version v1.34.3'],
    progress: 30,
    timingSeed: 7,
    commands,
  });
  expect(transcriptOf(simulation)).toContain('the resumed worker');
  expect(transcriptOf(await playScript(script.join('\n')))).toBe(transcriptOf(simulation));
});
