/** Formats counts, times and sizes for people to read. */

export const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** Such as `5m ago` or `in 300d`. */
export function relative(time: string, now: number): string {
  const ahead = Math.round((Date.parse(time) - now) / 1000);
  if (Number.isNaN(ahead)) return time;
  const [unit, length] = UNITS.find(([, seconds]) => Math.abs(ahead) >= 2 * seconds) ?? ['s', 1];
  const span = `${Math.floor(Math.abs(ahead) / length)}${unit}`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

export function size(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}
