import { Template } from '../../lib/manifests/values.ts';
import { Unconvertible } from './object-editor.ts';

const SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, µs: 1e-6, μs: 1e-6, ns: 1e-9 };
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ms|[uµμn]s|[hms])/gy;

/** A Go duration, such as `1h30m`. */
export function toSeconds(duration: unknown): number | Unconvertible {
  if (duration instanceof Template)
    return new Unconvertible("It becomes a number of seconds, which a placeholder can't give.");
  if (duration === '0' || duration === 0) return 0;
  const text = typeof duration === 'string' ? duration : '';
  const terms = [...text.matchAll(TERM)];
  if (text === '' || terms.map(([term]) => term).join('') !== text)
    return new Unconvertible('It is not a duration such as 1m30s.');
  const seconds = terms.reduce((sum, [, count, unit = '']) => sum + Number(count) * (SECONDS[unit] ?? 0), 0);
  // Up, since 0 can mean no limit. The subtraction undoes the error in 1.1 * 3600.
  return seconds === 0 ? 0 : Math.max(1, Math.ceil(seconds - 1e-6));
}
