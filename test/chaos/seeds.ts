import * as fc from 'fast-check';

export const oneOf = (values) => fc.noBias(fc.constantFrom(...values));
export const keyOf = (table) => oneOf(Object.keys(table));
export const upTo = (max) => fc.noBias(fc.integer({ min: 0, max }));

/** The rounds that CHAOS_SEED and CHAOS_ROUNDS ask for. Each has its `seed`, and a value for each of the `choices`. */
export function drawRounds(choices, defaultCount = 10) {
  const [first, count] = [Number(process.env.CHAOS_SEED ?? 1), Number(process.env.CHAOS_ROUNDS ?? defaultCount)];
  if (!Number.isInteger(first) || !Number.isInteger(count))
    throw new Error('CHAOS_SEED and CHAOS_ROUNDS must be whole numbers.');
  const draw = async (seed) => ({ seed, ...(await fc.sample(fc.record(choices), { seed, numRuns: 1 }))[0] });
  return Promise.all(Array.from({ length: count }, (_, index) => draw(first + index)));
}
