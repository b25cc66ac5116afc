import { parseDuration } from '../kube/duration.ts';

/** What etcd can parse as a flag's value. Numbers, booleans and durations follow Go's syntax. */

const BOOLEAN = /^(1|t|T|true|True|TRUE|0|f|F|false|False|FALSE)$/;
const DIGITS = /^(0x(_?[\da-f])+|0b(_?[01])+|0o(_?[0-7])+|0(_?[0-7])*|[1-9](_?\d)*)$/i;

function isBelow(limit: bigint, digits: string): boolean {
  // In Go, a leading zero makes a number octal.
  return DIGITS.test(digits) && BigInt(digits.replaceAll('_', '').replace(/^0(?=\d)/, '0o')) < limit;
}

const unsigned = (text: string): string => text.replace(/^[+-]/, '');
const isDuration = (text: string): boolean => (parseDuration(unsigned(text)) ?? Infinity) < 2 ** 63 / 1e9;

function isGate(text: string): boolean {
  const [, value = ''] = /=(.*)/s.exec(text) ?? [];
  return text === '' || BOOLEAN.test(value.trim());
}

export const FLAG_TYPES = {
  text: { needs: 'a text', accepts: () => true },
  boolean: { needs: 'true or false', accepts: (text) => BOOLEAN.test(text) },
  integer: { needs: 'a whole number without a unit', accepts: (text) => isBelow(2n ** 63n, unsigned(text)) },
  unsigned: { needs: 'a whole number without a sign or a unit', accepts: (text) => isBelow(2n ** 64n, text) },
  unsigned32: { needs: 'a whole number from 0 to 4294967295', accepts: (text) => isBelow(2n ** 32n, text) },
  duration: { needs: 'a duration in h, m, s or ms, such as 90s or 1h30m', accepts: isDuration },
  retention: {
    needs: 'a whole number, or a duration in h, m or s, such as 24h',
    accepts: (text) => /^\+?\d*$/.test(text) || isDuration(text),
  },
  logLevel: {
    needs: 'debug, info, warn, error, panic or fatal',
    accepts: (text) => /^(debug|info|warn(ing)?|error|d?panic|fatal|)$/i.test(text),
  },
  tlsVersion: { needs: 'TLS1.2 or TLS1.3', accepts: (text) => ['', 'TLS1.2', 'TLS1.3'].includes(text) },
  urls: {
    needs: 'URLs with a port and no path, such as http://127.0.0.1:2381',
    accepts: (text) =>
      text === '' || text.split(',').every((url) => /^(https?:\/\/[^/]*:\d*$|unixs?:)/i.test(url.trim())),
  },
  gates: { needs: 'pairs such as InitialCorruptCheck=true', accepts: (text) => text.split(',').every(isGate) },
} satisfies Record<string, { needs: string; accepts(text: string): boolean }>;

export type FlagType = keyof typeof FLAG_TYPES;
