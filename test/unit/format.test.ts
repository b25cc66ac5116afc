import { expect, test } from 'vitest';
import { clock, relative, relativeAndUtc } from '../../services/dashboard/page/format.js';

const NOW = Date.parse('2030-01-01T00:00:00Z');

test.for([
  [-45, '45s ago'],
  [-250, '4m 10s ago'],
  [-300, '5m ago'],
  [-3600, '1h ago'],
  [-12_600, '3h 30m ago'],
  [2, '0s ago'],
  [300 * 86_400, 'in 300d'],
])('a time %d seconds from now reads "%s"', ([seconds, text]) => {
  expect(relative(NOW + seconds * 1000, NOW)).toBe(text);
});

test('an exact time is in UTC, and a text that is no time is shown as it is', () => {
  expect(relativeAndUtc('2030-01-01T01:55:00.000+02:00', NOW)).toBe('5m ago (2029-12-31T23:55:00Z)');
  expect(clock('2030-01-01T01:55:00+02:00')).toBe('23:55:00 UTC');
  expect(relative('soon', NOW)).toBe('soon');
});
