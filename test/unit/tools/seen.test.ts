import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { addMarks, emptySeen, hasMarks, sizeOf } from '../../../tools/simulator/search/seen.ts';

test('the table of states answers as a Map does, however they collide', async () => {
  const entry = fc.tuple(fc.bigInt(1n, 100n), fc.integer({ min: 1, max: 0xffff }));
  await fc.assert(
    fc.property(fc.array(entry, { maxLength: 14, size: 'max' }), (entries) => {
      const [seen, model] = [emptySeen(16), new Map()];
      for (const [print, marks] of entries) {
        const known = ((model.get(print) ?? 0) & marks) === marks;
        expect(hasMarks(seen, print, marks)).toBe(known);
        expect(addMarks(seen, print, marks)).toBe(!known);
        expect(hasMarks(seen, print, marks)).toBe(true);
        model.set(print, model.get(print) | marks);
      }
      expect(sizeOf(seen)).toBe(model.size);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a table that fills up says so', () => {
  const seen = emptySeen(10);
  expect(() => [1n, 2n, 3n, 4n, 5n, 6n, 7n, 8n, 9n, 10n].map((print) => addMarks(seen, print, 1))).toThrow(
    'more than 9 states',
  );
});
