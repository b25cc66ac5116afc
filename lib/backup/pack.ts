import { pipeline, Readable } from 'node:stream';
import { promisify } from 'node:util';
import { constants, createGunzip, gzip } from 'node:zlib';
import { BadBackup, type Parts } from './api.ts';
import { decrypt, encrypt } from './encryption.ts';

/** How every large file of a backup is stored: compressed with gzip, and then encrypted if there is a passphrase. */

type Bytes = AsyncIterable<Uint8Array>;

const BLOCK_BYTES = 2 ** 20;
// Node has four threads for such work, and name lookups need one of them too.
const PARALLEL_BLOCKS = 3;
const OUTPUT_CHUNK_BYTES = 2 ** 18;
const MAX_PARTS = 32;

/** The size of each gzip member is added to `memberSizes`. */
export function pack(plain: Bytes, passphrase?: string, memberSizes: number[] = []): Bytes {
  const members = async function* (): Bytes {
    for await (const member of compress(plain)) {
      memberSizes.push(member.length);
      yield member;
    }
  };
  return passphrase === undefined ? members() : encrypt(members(), passphrase);
}

/** Groups the members, so that a list of parts stays short however large the file is. */
export function groupIntoParts(memberSizes: number[]): Parts {
  const members = Math.ceil(memberSizes.length / MAX_PARTS);
  const compressedParts = Array.from({ length: Math.ceil(memberSizes.length / members) }, (_, index) =>
    memberSizes.slice(index * members, (index + 1) * members).reduce((sum, size) => sum + size),
  );
  return { partBytes: members * BLOCK_BYTES, compressedParts };
}

/**
 * Throws `BadBackup`, with a message that starts with `subject`, if the content is not valid gzip. That detects
 * accidents, but authenticates nothing.
 */
export async function* unpack(stored: Bytes, passphrase?: string, subject = 'the file'): Bytes {
  const compressed = Readable.from(passphrase === undefined ? stored : decrypt(stored, passphrase));
  try {
    // An error of either stream reaches the reader of the last one.
    yield* pipeline(compressed, createGunzip({ chunkSize: OUTPUT_CHUNK_BYTES }), () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== 'Z_DATA_ERROR' && code !== 'Z_BUF_ERROR') throw error;
    throw new BadBackup(`${subject} can't be decompressed: ${message}`);
  }
}

const compressBlock = (block: Buffer): Promise<Buffer> =>
  promisify(gzip)(block, { level: constants.Z_BEST_SPEED, chunkSize: OUTPUT_CHUNK_BYTES });

/** Each block becomes a gzip member of its own, so several are compressed at once. Together they are one gzip file. */
async function* compress(plain: Bytes): Bytes {
  const running: { block: Buffer; member: Promise<Buffer> }[] = [];
  let block: Buffer = Buffer.allocUnsafe(BLOCK_BYTES);
  let filled = 0;
  for await (const chunk of plain) {
    for (let offset = 0; offset < chunk.length;) {
      const piece = chunk.subarray(offset, offset + BLOCK_BYTES - filled);
      block.set(piece, filled);
      offset += piece.length;
      filled += piece.length;
      if (filled < BLOCK_BYTES) continue;
      const member = compressBlock(block);
      // Nothing awaits it if the source fails or the reader stops.
      member.catch(() => {});
      running.push({ block, member });
      const oldest = running.length < PARALLEL_BLOCKS ? undefined : running.shift();
      if (oldest) yield await oldest.member;
      // Blocks are used again, because the garbage collector lets tens of megabytes of buffers pile up.
      block = oldest?.block ?? Buffer.allocUnsafe(BLOCK_BYTES);
      filled = 0;
    }
  }
  for (const { member } of running) yield await member;
  yield await compressBlock(block.subarray(0, filled));
}
