// The command line imports this file too, so that both write times and sizes alike. It must not use the DOM.

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/**
 * To two units at most, such as `4m 10s`.
 *
 * @type {(ms: number) => string}
 */
export function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours, days] = [Math.floor(seconds / 60), Math.floor(seconds / 3600), Math.floor(seconds / 86_400)];
  if (days >= 2) return `${days}d`;
  if (hours >= 1) return minutes % 60 === 0 ? `${hours}h` : `${hours}h ${minutes % 60}m`;
  if (minutes === 0) return `${seconds}s`;
  return minutes >= 10 || seconds % 60 === 0 ? `${minutes}m` : `${minutes}m ${seconds % 60}s`;
}

/** @type {(ms: number) => string} */
export const exactSpan = (ms) => (ms < 1000 ? `${ms}ms` : ms < 59_950 ? `${(ms / 1000).toFixed(1)}s` : span(ms + 50));

/** @type {(time: string, now: number) => string} */
export const since = (time, now) => span(now - Date.parse(time));

/**
 * Such as `5m ago` or `in 300d`. A time just ahead counts as now, because the clocks of two machines differ a little.
 *
 * @type {(time: string | number, now: number) => string}
 */
export function relative(time, now) {
  const ahead = new Date(time).getTime() - now;
  if (Number.isNaN(ahead)) return String(time);
  return ahead > 5000 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
}

/**
 * The exact time as Kubernetes writes it, such as `2026-03-01T12:00:00Z`.
 *
 * @type {(time: string | number) => string}
 */
export const utc = (time) => new Date(time).toJSON()?.replace(/\.\d+/, '') ?? String(time);

/** @type {(time: string | number, now: number) => string} */
export const relativeAndUtc = (time, now) => `${relative(time, now)} (${utc(time)})`;

/** @type {(range: { from: string, until?: string }) => string} */
export const timeRange = ({ from, until }) => `${utc(from)} to ${until === undefined ? 'now' : utc(until)}`;

/**
 * The time of day, such as `12:00:00 UTC`.
 *
 * @type {(time: string | number) => string}
 */
export const clock = (time) => `${utc(time).slice(11, 19)} UTC`;

/** @type {(count: number) => string} */
export function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, count)) / 10));
  const value = count / 1024 ** power;
  return `${value < 10 ? Number(value.toFixed(1)) : Math.round(value)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/**
 * `AddLearner` and `add-learner` are both `Add learner`.
 *
 * @type {(name: string) => string}
 */
export function words(name) {
  const plain = name.replace(/(?<=[a-z])(?=[A-Z])|-/g, ' ').toLowerCase();
  return plain.replace(/\b(api|id)\b/g, (word) => word.toUpperCase()).replace(/^(?!etcd)./, (c) => c.toUpperCase());
}

export const byName = new Intl.Collator('en', { numeric: true }).compare;

/** @type {(members: { version?: string }[]) => string[]} */
export const versionsOf = (members) => [...new Set(members.flatMap(({ version }) => version ?? []))].sort(byName);
