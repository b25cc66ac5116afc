import { readFileSync } from 'node:fs';

const page = readFileSync(new URL('../../../docs/how-to/runbooks/corrupt.md', import.meta.url), 'utf8');
const [, compareHashes, disarm] = [...page.matchAll(/^```sh\n(.*?)^```$/gms)].map(([, block]) => block);

/** The blocks of docs/how-to/runbooks/corrupt.md that run on an etcd machine. */
export const CORRUPT_RUNBOOK = { compareHashes, disarm };

/** A value to store, and a script that changes it in a running member's database, or fails if it isn't there yet. */
export const SOUND_VALUE = 'a-value-that-the-disk-will-damage';
export const DAMAGE = `set -e
db=$QUORATE_ROOT/var/lib/etcd/member/snap/db
offsets=$(grep -aob ${SOUND_VALUE} "$db")
for offset in $offsets; do printf X | dd of="$db" bs=1 seek="\${offset%:*}" conv=notrunc status=none; done`;

/** The endpoints in the output of `compareHashes` whose hash no other has. */
export function differing(output) {
  const rows = output
    .trim()
    .split('\n')
    .map((line) => line.split(', '));
  return [...Map.groupBy(rows, ([, hash]) => hash).values()].filter(({ length }) => length === 1).map(([[url]]) => url);
}
