import { isMapping, Template, textOf, type Path } from '../../lib/manifests/values.ts';
import { explain } from '../../lib/process/errors.ts';

const MAY_BE_SECRET = /token|passw|secret|credential|key$|data$|content$|commands$/i;
const MAX_LENGTH = 200;

/** A value for a note. Notes end up in the logs of CI, so what a field's name marks as a likely secret is left out. */
export function showValue(path: Path, value: unknown): string {
  const shown = redacted(String(path.findLast((key) => typeof key === 'string')), value);
  if (shown === HIDDEN) return 'its value';
  const text = explain(JSON.stringify(shown));
  return text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}…` : text;
}

const HIDDEN = '[redacted]';

function redacted(name: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Template || typeof value === 'string') return MAY_BE_SECRET.test(name) ? HIDDEN : textOf(value);
  if (Array.isArray(value)) return value.map((item) => redacted(name, item));
  if (!isMapping(value)) return value;
  // A flag or a variable is named beside its value. All that a secret holds is secret too.
  const nameOf = (key: string): string => (key === 'value' && textOf(value['name'])) || key;
  const entries = Object.entries(value);
  return Object.fromEntries(
    entries.map(([key, each]) => [key, redacted(MAY_BE_SECRET.test(name) ? name : nameOf(key), each)]),
  );
}
