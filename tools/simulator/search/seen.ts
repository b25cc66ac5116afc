/** The states that a search has reached, in memory that threads can share. Each has a set of up to 16 marks. */
export interface Seen {
  prints: BigUint64Array;
  marks: Uint16Array;
  count: Int32Array;
}

export function emptySeen(slots: number): Seen {
  return {
    prints: new BigUint64Array(new SharedArrayBuffer(8 * slots)),
    marks: new Uint16Array(new SharedArrayBuffer(2 * slots)),
    count: new Int32Array(new SharedArrayBuffer(4)),
  };
}

export const sizeOf = ({ count }: Seen): number => Atomics.load(count, 0);

// 0 is an empty slot.
const keyOf = (print: bigint): bigint => print || 1n;
const homeOf = ({ prints }: Seen, key: bigint): number => Number(key % BigInt(prints.length));

export function hasMarks(seen: Seen, print: bigint, marks: number): boolean {
  const key = keyOf(print);
  for (let slot = homeOf(seen, key); ; slot = (slot + 1) % seen.prints.length) {
    const found = Atomics.load(seen.prints, slot);
    if (found === 0n) return false;
    if (found === key) return (Atomics.load(seen.marks, slot) & marks) === marks;
  }
}

/** Gives whether any was new. Of threads that add the same marks, only one is told so. */
export function addMarks(seen: Seen, print: bigint, marks: number): boolean {
  const key = keyOf(print);
  for (let slot = homeOf(seen, key); ; slot = (slot + 1) % seen.prints.length) {
    const found = Atomics.compareExchange(seen.prints, slot, 0n, key);
    if (found !== 0n && found !== key) continue;
    if (found === 0n && Atomics.add(seen.count, 0, 1) >= 0.9 * seen.prints.length)
      throw new Error(`The search has more than ${sizeOf(seen) - 1} states. Give it fewer faults or edits.`);
    return (Atomics.or(seen.marks, slot, marks) & marks) !== marks;
  }
}
