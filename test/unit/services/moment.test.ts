import { afterEach, expect, test, vi } from 'vitest';
import { parseMoment } from '../../../services/cli/commands/moment.ts';

const NOW = Date.parse('2026-11-01T23:30:00Z');
afterEach(() => vi.unstubAllEnvs());

test.for([
  ['2026-03-01T14:05:00Z', '2026-03-01T14:05:00Z'],
  ['2026-03-01t14:05:00.123999z', '2026-03-01T14:05:00.123Z'],
  ['2026-03-01T14:05:00-03:30', '2026-03-01T17:35:00Z'],
  ['2026-03-01 14:05 +01', '2026-03-01T13:05:00Z'],
  ['2026-03-01 4:05:09 +0530', '2026-02-28T22:35:09Z'],
  ['14:05 UTC', '2026-11-01T14:05:00Z'],
  ['00:10 +01:00', '2026-11-01T23:10:00Z'],
  ['2026-07-01 14:05 local', '2026-07-01T12:05:00Z'],
  ['00:10 local', '2026-11-01T23:10:00Z'],
  ['10m ago', '2026-11-01T23:20:00Z'],
  ['1 hour 30 minutes ago', '2026-11-01T22:00:00Z'],
  ['90 sec ago', '2026-11-01T23:28:30Z'],
  [' Latest ', 'Latest'],
])('%j is %s in Berlin', ([text, time]) => {
  vi.stubEnv('TZ', 'Europe/Berlin');
  expect(parseMoment(text, NOW)).toBe(time);
});

test.for([
  ['2026-03-01T14:05:00', 'It has no time zone.'],
  ['14:05', 'It has no time zone.'],
  ['14:05 IST', '"IST" is not a time zone'],
  ['2:05 pm UTC', 'is not a time zone'],
  ['2026-03-01', 'It must be a time'],
  ['yesterday', 'It must be a time'],
  ['10 ago', 'It must be a duration'],
  ['99999999999999h ago', 'too long ago'],
  ['2026-02-30 14:05 UTC', 'no such day'],
  ['24:00 UTC', 'no such day'],
  ['23:31 UTC', 'It stands for 2026-11-01T23:31:00Z, which is in the future.'],
  ['2026-10-25 02:30 local', 'The clocks were changed'],
  ['2026-03-29 02:30 local', 'The clocks were changed'],
])('%j is refused', ([text, message]) => {
  vi.stubEnv('TZ', 'Europe/Berlin');
  expect(() => parseMoment(text, NOW)).toThrow(message);
});
