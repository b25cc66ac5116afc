import type { Readable } from 'node:stream';
import { collectYoungGarbage } from './garbage.ts';

const IDLE_TIMEOUT_MS = 60_000;
// A chunk from a socket has 16 to 64 KiB.
const CHUNKS_PER_COLLECTION = 64;

/** Reads a stream at its consumer's pace, and fails if `sender` stalls. There is no limit on the total time. */
export async function* readWithDeadline<T>(stream: Readable, sender: string, signal: AbortSignal): AsyncIterable<T> {
  const abort = (): void => void stream.destroy(new Error(`stopped reading from ${sender}`, { cause: signal.reason }));
  const stall = (): void => void stream.destroy(new Error(`${sender} sent nothing for ${IDLE_TIMEOUT_MS / 1000} s`));
  let timer = setTimeout(stall, IDLE_TIMEOUT_MS);
  if (signal.aborted) abort();
  signal.addEventListener('abort', abort);
  let chunks = 0;
  try {
    for await (const chunk of stream) {
      clearTimeout(timer);
      yield chunk as T;
      if (++chunks % CHUNKS_PER_COLLECTION === 0) collectYoungGarbage();
      timer = setTimeout(stall, IDLE_TIMEOUT_MS);
    }
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}
