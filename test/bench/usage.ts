import { readFileSync } from 'node:fs';

/** What processes have used, as Linux counts it. */

const TICKS_PER_SECOND = 100;

export function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ').slice(11, 13);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

function megabytes(pid, field) {
  const kibibytes = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
  return (Number(kibibytes) * 1024) / 1e6;
}

export const peakMegabytes = (pid) => megabytes(pid, 'VmHWM');
export const presentMegabytes = (pid) => megabytes(pid, 'VmRSS');

export async function secondsOf(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function percentile(numbers, share) {
  return numbers.toSorted((a, b) => a - b)[Math.ceil(share * numbers.length) - 1];
}

export const median = (numbers) => percentile(numbers, 0.5);
