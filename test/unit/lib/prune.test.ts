import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { prune, samePruned } from '../../../lib/kube/prune.ts';

test.each([
  [{ a: undefined, b: [], c: { d: {} } }, {}, true],
  [{ a: [{ b: undefined }] }, { a: [{}] }, true],
  [{ a: [{}] }, {}, false],
  [{ a: [[]] }, { a: [{}] }, false],
  [{ a: null }, {}, false],
  [{ a: '' }, {}, false],
  [{}, { a: 0 }, false],
])('%j and %j are the same once pruned: %s', (a, b, same) => expect(samePruned(a, b)).toBe(same));

test('comparing without copies agrees with pruning both', async () => {
  // So few keys and leaves that many pairs are equal.
  const { object } = fc.letrec((tie) => ({
    object: fc.dictionary(fc.constantFrom('a', 'b'), tie('value'), { noNullPrototype: true, maxKeys: 2 }),
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(undefined, undefined, null, 0),
      fc.array(tie('value'), { maxLength: 1 }),
      tie('object'),
    ),
  }));
  const seen = { true: 0, false: 0 };
  const agrees = fc.property(object, object, (a, b) => {
    const same = isDeepStrictEqual(prune(a), prune(b));
    seen[`${same}`]++;
    return samePruned(a, b) === same;
  });
  await fc.assert(agrees, { seed: 1, numRuns: 5000 });
  expect(Math.min(seen.true, seen.false)).toBeGreaterThan(300);
});
