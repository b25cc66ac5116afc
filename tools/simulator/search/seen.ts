/** The states that a search has reached, in memory that threads can share. Each has a set of up to 16 marks. */
export interface Seen {
  hashes: BigUint64Array;
  marks: Uint16Array;
  count: Int32Array;
}

export function emptySeen(slots: number): Seen {
  return {
    hashes: new BigUint64Array(new SharedArrayBuffer(8 * slots)),
    marks: new Uint16Array(new SharedArrayBuffer(2 * slots)),
    count: new Int32Array(new SharedArrayBuffer(4)),
  };
}

export const sizeOf = ({ count }: Seen): number => Atomics.load(count, 0);

// 0 is an empty slot.
const keyOf = (hash: bigint): bigint => hash || 1n;
const firstSlot = ({ hashes }: Seen, key: bigint): number => Number(key % BigInt(hashes.length));

export function hasMarks(seen: Seen, hash: bigint, marks: number): boolean {
  const key = keyOf(hash);
  for (let slot = firstSlot(seen, key); ; slot = (slot + 1) % seen.hashes.length) {
    const found = Atomics.load(seen.hashes, slot);
    if (found === 0n) return false;
    if (found === key) return (Atomics.load(seen.marks, slot) & marks) === marks;
  }
}

/** Returns whether any mark was new. If several threads add the same marks, it is true for only one. */
export function addMarks(seen: Seen, hash: bigint, marks: number): boolean {
  const key = keyOf(hash);
  for (let slot = firstSlot(seen, key); ; slot = (slot + 1) % seen.hashes.length) {
    const found = Atomics.compareExchange(seen.hashes, slot, 0n, key);
    if (found !== 0n && found !== key) continue;
    if (found === 0n && Atomics.add(seen.count, 0, 1) >= 0.9 * seen.hashes.length)
      throw new Error(`The search has more than ${sizeOf(seen) - 1} states. Give it fewer faults or edits.`);
    return (Atomics.or(seen.marks, slot, marks) & marks) !== marks;
  }
}
