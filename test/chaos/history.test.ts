import { expect, test } from 'vitest';
import { overwrittenWrites, staleReads } from './history.ts';

const write = (from, to, value) => ({ kind: 'write', from, to, value });
const read = (from, to, value) => ({ kind: 'read', from, to, value });

test('a write that is lost to another is found, although no read went back in time', () => {
  const operations = [read(0, 1, 0), read(0, 1, 0), write(2, 3, 1), write(4, 5, 1), read(6, 7, 1)];
  expect(staleReads(operations)).toEqual([]);
  expect(overwrittenWrites(operations)).toEqual([write(2, 3, 1)]);
});

test('writes that follow one another are not', () => {
  expect(overwrittenWrites([write(0, 1, 1), read(2, 3, 1), write(4, 5, 2)])).toEqual([]);
});
