import { Excessive, MAX_DEPTH, TOO_DEEP, type Budget } from './limits.ts';
import { hasPlaceholder, Template } from './values.ts';

/** As many as YAML takes for a value, so that one budget serves both. */
const TOKENS_PER_VALUE = 6;

/** JSON is YAML too, but its own parser is far quicker. Gives `undefined` for any other text. */
export function jsonValue(text: string, budget: Budget, templates: boolean): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const tokens = measure(text);
  if (tokens > budget.tokens) throw new Excessive('has too many values. Split the file.');
  const revive = (_key: string, value: unknown, { source = '' }: { source?: string } = {}): unknown => {
    if (typeof value === 'number' && /^-?\d{16,}$/.test(source)) return BigInt(source);
    return templates && typeof value === 'string' && !value.includes('\n') && hasPlaceholder(value)
      ? new Template(value, JSON.stringify(value))
      : value;
  };
  try {
    const value: unknown = JSON.parse(text, revive);
    budget.tokens -= tokens;
    return value;
  } catch {
    return undefined;
  }
}

function measure(text: string): number {
  let [depth, values, quoted] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') quoted = !quoted;
    else if (quoted) at += character === '\\' ? 1 : 0;
    else if (character === ',') values++;
    else if (character === '}' || character === ']') depth--;
    else if (character === '{' || character === '[') {
      values++;
      if (++depth > MAX_DEPTH) throw new Excessive(TOO_DEEP, at);
    }
  }
  return values * TOKENS_PER_VALUE;
}
