import { createHash } from 'node:crypto';

const TRAILER_BYTES = 32;
// The database's size is a multiple of this, which is how etcd's tools tell that a checksum follows it.
const PAGE_BYTES = 512;

export interface Digest {
  sizeBytes: number;
  sha256: string;
  /** Whether the snapshot ends with the SHA-256 of the preceding bytes, as a complete etcd snapshot does. */
  whole: boolean;
}

/** Hashes a snapshot in one pass. Any chunk may be the last, so the last 32 bytes are held back. */
export class SnapshotHash {
  readonly #hash = createHash('sha256');
  #tail: Uint8Array = new Uint8Array();
  #sizeBytes = 0;

  update(chunk: Uint8Array): void {
    this.#sizeBytes += chunk.length;
    const pieces = chunk.length < TRAILER_BYTES ? [Buffer.concat([this.#tail, chunk])] : [this.#tail, chunk];
    const last = pieces.pop() ?? chunk;
    const cut = Math.max(0, last.length - TRAILER_BYTES);
    for (const piece of [...pieces, last.subarray(0, cut)]) this.#hash.update(piece);
    this.#tail = last.subarray(cut);
  }

  digest(): Digest {
    const sizeBytes = this.#sizeBytes;
    const fits = sizeBytes > TRAILER_BYTES && sizeBytes % PAGE_BYTES === TRAILER_BYTES;
    const whole = fits && this.#hash.copy().digest().equals(this.#tail);
    return { sizeBytes, sha256: this.#hash.copy().update(this.#tail).digest('hex'), whole };
  }
}

/** The size and the hash of a file, which need not be a snapshot. */
export class FileHash {
  readonly #hash = createHash('sha256');
  #sizeBytes = 0;

  update(chunk: Uint8Array): void {
    this.#sizeBytes += chunk.length;
    this.#hash.update(chunk);
  }

  digest(): Omit<Digest, 'whole'> {
    return { sizeBytes: this.#sizeBytes, sha256: this.#hash.copy().digest('hex') };
  }
}

/** Passes the chunks on, and adds each to the hash. */
export async function* hashed(
  chunks: AsyncIterable<Uint8Array>,
  hash: FileHash | SnapshotHash,
): AsyncIterable<Uint8Array> {
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
}
