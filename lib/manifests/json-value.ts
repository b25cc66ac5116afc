import { hasMoreThan, LimitExceeded, MAX_DEPTH, MAX_JSON_VALUES, TOO_DEEP } from './limits.ts';
import { hasPlaceholder, isMapping, Template } from './values.ts';

/** Returns `undefined` unless the text is JSON. The YAML parser could read JSON too, but is over ten times slower. */
export function jsonValue(text: string, templates: boolean): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  if (hasMoreThan(MAX_JSON_VALUES, /[,[{]/g, text)) throw new LimitExceeded('has too many values. Split the file.');
  const revive = (_key: string, value: unknown, { source = '' }: { source?: string } = {}): unknown => {
    if (typeof value === 'number' && /^-?\d{16,}$/.test(source)) return BigInt(source);
    const isTemplate = templates && typeof value === 'string' && !value.includes('\n') && hasPlaceholder(value);
    return isTemplate ? new Template(value, JSON.stringify(value)) : value;
  };
  let parsed: unknown;
  try {
    parsed = JSON.parse(text, revive);
  } catch {
    return undefined;
  }
  if (isDeeperThan(MAX_DEPTH, parsed)) throw new LimitExceeded(TOO_DEEP);
  return parsed;
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (!isMapping(value) && !Array.isArray(value)) return false;
  return levels === 0 || Object.values(value).some((child) => isDeeperThan(levels - 1, child));
}
