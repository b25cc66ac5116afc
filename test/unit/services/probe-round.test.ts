import { setImmediate as settle } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { chooseOwner } from '../../../lib/queue/live-workers.ts';
import { ProbeRound } from '../../../services/worker/probe-round.ts';

const PROBE_MS = 10_000;
const keys = (count, prefix = 'c') => Array.from({ length: count }, (_, n) => `default/${prefix}${n}`);

/** A round on a made-up clock. If `isBusy`, the process never idles. */
function simulate({ clusters, takesMs = () => 0, limitMs = 0, isBusy = false }) {
  const state = { now: 0, starts: [], running: new Set(), mostRunning: 0 };
  const probe = (key) =>
    new Promise<void>((end) => {
      state.starts.push({ key, at: state.now });
      state.running.add({ end, at: state.now + takesMs(key) });
      state.mostRunning = Math.max(state.mostRunning, state.running.size);
    });
  const round = new ProbeRound({ probeMs: PROBE_MS, mostRunning: 256, shortestIntervalMs: () => limitMs, probe });
  const add = (added, ageMs = 0) =>
    round.add(
      added.map((key) => [key, state.now - ageMs]),
      state.now,
    );
  add(clusters);
  async function run(ms) {
    state.starts = [];
    for (const until = state.now + ms; state.now < until;) {
      state.now += 10;
      // A worker advances the round again whenever a probe ends.
      do {
        for (const each of state.running) if (each.at <= state.now && state.running.delete(each)) each.end();
        await settle();
        round.advance(state.now, isBusy ? 0 : state.now);
      } while ([...state.running].some(({ at }) => at <= state.now));
    }
    const byKey = Map.groupBy(state.starts, ({ key }) => key);
    const bySecond = Map.groupBy(state.starts, ({ at }) => Math.ceil(at / 1000));
    const sizes = (groups) => [...new Set([...groups.values()].map(({ length }) => length))].sort((a, b) => a - b);
    return { probed: byKey.size, each: sizes(byKey), perSecond: sizes(bySecond) };
  }
  return { round, state, add, run };
}

test.each([
  [1, 0, [2], [1]],
  [1000, 0, [2], [100]],
  [1000, 20_000, [1], [50]],
  [1000, 5000, [2], [100]],
])('%i clusters, limited to one probe in %i ms, are probed evenly', async (count, limitMs, each, perSecond) => {
  expect(await simulate({ clusters: keys(count), limitMs }).run(20_000)).toEqual({ probed: count, each, perSecond });
});

test('probes start in batches, 100 ms apart', async () => {
  const { state, run } = simulate({ clusters: keys(500) });
  await run(300);
  expect(state.starts.map(({ at }) => at)).toEqual([100, 200, 300].flatMap((at) => Array(5).fill(at)));
});

test('under overload every cluster waits longer, and no more probes run than there are slots', async () => {
  const { round, state, run } = simulate({ clusters: keys(1000), takesMs: () => 100, isBusy: true });
  expect(await run(40_000)).toMatchObject({ probed: 1000, each: [1, 2] });
  expect(state.mostRunning).toBe(4);
  expect(round.counts(state.now, false).late).toBeGreaterThan(300);
  expect(round.counts(state.now, true).late).toBe(0);
});

test('probes that wait for the network leave their slots to others, up to a limit', async () => {
  const half = simulate({ clusters: keys(1000), takesMs: (key) => (/[02468]$/.test(key) ? 3000 : 0) });
  // The last batch has more slow probes than there are slots, so some of it starts 20 ms late.
  expect(await half.run(10_020)).toMatchObject({ probed: 1000, each: [1] });
  const all = simulate({ clusters: keys(1000), takesMs: () => Infinity });
  await all.run(10_000);
  expect(all.state.mostRunning).toBe(256);
});

test('a cluster that is still being probed misses its turn', async () => {
  expect((await simulate({ clusters: keys(3), takesMs: () => Infinity }).run(30_000)).each).toEqual([1]);
});

test.each([1, 500])('%i overdue clusters go first, and the round is even again afterwards', async (count) => {
  const { state, add, run } = simulate({ clusters: keys(count) });
  add(keys(count, 'inherited'), 15_000);
  await run(2500);
  expect(state.starts.slice(0, count).map(({ key }) => key)).toEqual(keys(count, 'inherited'));
  await run(7500);
  expect(await run(10_000)).toMatchObject({ probed: 2 * count, each: [1] });
});

test('workers get like shares, and only the clusters of a lost one move', () => {
  const shares = Map.groupBy(keys(3000), (key) => chooseOwner(key, ['a', 'b', 'c']));
  for (const worker of ['a', 'b', 'c']) expect(Math.abs(shares.get(worker).length - 1000)).toBeLessThan(100);
  for (const worker of ['a', 'b'])
    expect(new Set(shares.get(worker).map((key) => chooseOwner(key, ['b', 'a'])))).toEqual(new Set([worker]));
});
