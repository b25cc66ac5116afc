import { expect, test } from 'vitest';
import { overwrittenWrites, staleReads } from '../../chaos/history.ts';

const write = (from, to, value) => ({ kind: 'write', from, to, value });
const read = (from, to, value) => ({ kind: 'read', from, to, value });

test.for([
  ['a read after a write sees it', [write(0, 1, 1), read(2, 3, 1)], 0],
  ['a read during a write may see either value', [write(0, 5, 1), read(1, 2, 0), read(3, 4, 1)], 0],
  ['a read may see a write that was never answered', [read(0, 1, 7)], 0],
  ['a read misses a write that had ended', [write(0, 1, 1), read(2, 3, 0)], 1],
  ['a read gives less than an earlier read', [read(0, 1, 2), read(2, 3, 1)], 1],
  ['a read finds the register gone', [read(0, 1, -1)], 1],
])('%s', ([, operations, stale]) => {
  expect(staleReads(operations)).toHaveLength(stale);
});

test('a write that is lost to another is found, although no read went back in time', () => {
  const operations = [read(0, 1, 0), read(0, 1, 0), write(2, 3, 1), write(4, 5, 1), read(6, 7, 1)];
  expect(staleReads(operations)).toEqual([]);
  expect(overwrittenWrites(operations)).toEqual([write(2, 3, 1)]);
});

test('writes that follow one another are not', () => {
  expect(overwrittenWrites([write(0, 1, 1), read(2, 3, 1), write(4, 5, 2)])).toEqual([]);
});
