import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { CpuSlots } from '../../../services/worker/cpu-slots.ts';

/** Six jobs on a made-up clock. The first four have started, and none ends unless the test ends it. */
async function startSix() {
  const times = { now: 0, idleMs: 0 };
  const slots = new CpuSlots(() => ({ ...times }));
  const started = [];
  const jobs = Array.from({ length: 6 }, (_, index) => {
    const job = Promise.withResolvers();
    const result = slots.run(() => (started.push(index), job.promise));
    return { ...job, result };
  });
  await sleep(10);
  expect(started).toEqual([0, 1, 2, 3]);
  return { times, started, jobs };
}

test('a job that ends or fails leaves its slot to the next in order', async () => {
  const { started, jobs } = await startSix();
  jobs[1].resolve('done');
  expect(await jobs[1].result).toBe('done');
  await expect.poll(() => started).toEqual([0, 1, 2, 3, 4]);
  jobs[0].reject(new Error('failed'));
  await expect(jobs[0].result).rejects.toThrow('failed');
  await expect.poll(() => started).toEqual([0, 1, 2, 3, 4, 5]);
});

test.each([
  ['the process has been idle', { idleMs: 20 }],
  ['a second has passed', { now: 1000 }],
])('running jobs leave their slots once %s', async (_, later) => {
  const { times, started } = await startSix();
  Object.assign(times, later);
  await expect.poll(() => started).toEqual([0, 1, 2, 3, 4, 5]);
});
