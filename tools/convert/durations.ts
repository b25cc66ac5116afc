import { parseDuration } from '../../lib/kube/duration.ts';
import { Template } from '../../lib/manifests/values.ts';
import { Unconvertible } from './object-editor.ts';

/** Converts a Go duration, such as `1h30m`, to whole seconds. */
export function toSeconds(duration: unknown): number | Unconvertible {
  if (duration instanceof Template)
    return new Unconvertible("It becomes a number of seconds, which a placeholder can't give.");
  const seconds = typeof duration === 'string' || duration === 0 ? parseDuration(String(duration)) : undefined;
  if (seconds === undefined) return new Unconvertible('It is not a duration such as 1m30s.');
  // Round up, since 0 can mean no limit. The subtraction removes floating-point error, as in 1.1 * 3600.
  return seconds === 0 ? 0 : Math.max(1, Math.ceil(seconds - 1e-6));
}
