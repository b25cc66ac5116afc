import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { addMarks, emptySeen, hasMarks, sizeOf } from '../../../tools/simulator/search/seen.ts';

test('the table of states answers as a Map does, even when hashes collide', async () => {
  const entry = fc.tuple(fc.bigInt(1n, 100n), fc.integer({ min: 1, max: 0xffff }));
  await fc.assert(
    fc.property(fc.array(entry, { maxLength: 14, size: 'max' }), (entries) => {
      const [seen, model] = [emptySeen(16), new Map()];
      for (const [hash, marks] of entries) {
        const known = ((model.get(hash) ?? 0) & marks) === marks;
        expect(hasMarks(seen, hash, marks)).toBe(known);
        expect(addMarks(seen, hash, marks)).toBe(!known);
        expect(hasMarks(seen, hash, marks)).toBe(true);
        model.set(hash, model.get(hash) | marks);
      }
      expect(sizeOf(seen)).toBe(model.size);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a table that fills up says so', () => {
  const seen = emptySeen(10);
  expect(() => [1n, 2n, 3n, 4n, 5n, 6n, 7n, 8n, 9n, 10n].map((hash) => addMarks(seen, hash, 1))).toThrow(
    'more than 9 states',
  );
});
