import { readFileSync } from 'node:fs';
import { collectYoungGarbage } from '../../process/garbage.ts';
import { BadBackup } from '../api.ts';
import type { ChangeLog } from './log.ts';
import { adviceAfter, type Chain } from './point.ts';

// The newest write to each key is held back for as long as there is room, because most writes go to a few keys.
const HELD_BYTES = 4 * 2 ** 20;
// What a held write takes in memory besides its text.
const WRITE_BYTES = 200;
const BATCH_BYTES = 2 ** 20;
// replay.sh starts etcd with this limit.
const BATCH_WRITES = 2000;
// For a lease that had ended before its TTL could be looked up.
const UNKNOWN_TTL_SECONDS = 60;

interface Write {
  /** An operation of a transaction, as etcd's JSON gateway takes it. As a string, it is freed sooner than a Buffer. */
  operation: string;
  /** The lease's ID and TTL, with a space between them. */
  lease: string;
}

/**
 * A bash script that applies a chain to a restored snapshot: replay.sh, followed by its input. Nothing reads the data
 * before the script has ended, so only the last write to each key counts, and the order of different keys does not.
 */
export async function* replayScript(log: ChangeLog, chain: Chain, signal: AbortSignal): AsyncIterable<Uint8Array> {
  yield readFileSync(new URL('replay.sh', import.meta.url));
  // The key that has gone longest without a write is first.
  const held = new Map<string, Write>();
  let bytes = 0;
  const sizeOf = (write?: Write): number => (write ? write.operation.length + WRITE_BYTES : 0);
  function* release(): Iterable<Uint8Array> {
    const batch: Write[] = [];
    const floor = bytes - BATCH_BYTES;
    for (const [key, write] of held) {
      if (bytes <= floor || batch.length === BATCH_WRITES) break;
      batch.push(write);
      held.delete(key);
      bytes -= sizeOf(write);
    }
    yield* transactionsOf(batch);
  }
  for await (const [key, write] of writesOf(log, chain, signal)) {
    bytes += sizeOf(write) - sizeOf(held.get(key));
    held.delete(key);
    held.set(key, write);
    while (bytes > HELD_BYTES) yield* release();
  }
  while (held.size > 0) yield* release();
}

async function* writesOf(log: ChangeLog, chain: Chain, signal: AbortSignal): AsyncIterable<[string, Write]> {
  let reached = chain.after;
  for (const [index, { run, name }] of chain.segments.entries()) {
    const { revisions, leases } = await log.segment(run, name, signal).catch((error: unknown) => {
      const advice = adviceAfter(chain.segments[index - 1]?.name);
      throw error instanceof BadBackup ? new BadBackup(`${error.message}${advice}`) : error;
    });
    for (const change of revisions.slice(reached - name.after, chain.point.revision - name.after).flat()) {
      const [key, value] = [change.key.toString('base64'), change.value?.toString('base64')];
      const { lease } = change;
      const operation = value === undefined ? { requestDeleteRange: { key } } : { requestPut: { key, value, lease } };
      const ttl = lease === undefined ? 0 : (leases[lease] ?? UNKNOWN_TTL_SECONDS);
      yield [key, { operation: JSON.stringify(operation), lease: `${lease ?? 0} ${ttl}` }];
    }
    reached = name.revision;
    collectYoungGarbage();
  }
}

/** A transaction uses at most one lease, so that the lease can be granted just before it, however short its TTL. */
function* transactionsOf(batch: Write[]): Iterable<Uint8Array> {
  for (const [lease, writes] of Map.groupBy(batch, (write) => write.lease))
    yield Buffer.from(`${lease}\n{"success":[${writes.map(({ operation }) => operation).join()}]}\n`);
}
