import { createReadStream } from 'node:fs';
import { explain, UserError } from '../process/errors.ts';

const MAX_MEGABYTES = 32;

export const sourceName = (path: string): string => (path === '-' ? 'standard input' : path);

/** The text of a file, or of standard input for `-`, with Unix line ends. */
export async function readSource(path: string): Promise<string> {
  const bytes = await readBytes(path);
  // Files that were joined with `cat` have a byte order mark each.
  return decode(bytes, path)
    .replace(/\r\n?/g, '\n')
    .replace(/^\uFEFF/gm, '');
}

async function readBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_MEGABYTES * 2 ** 20) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new UserError(`Can't read ${sourceName(path)}: ${explain(error)}`);
  }
  if (size <= MAX_MEGABYTES * 2 ** 20) return Buffer.concat(chunks);
  throw new UserError(
    `${sourceName(path)} is larger than ${MAX_MEGABYTES} MB. Give one cluster's manifests at a time.`,
  );
}

function decode(bytes: Buffer, path: string): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const refusal = new UserError(`${sourceName(path)} is not text in UTF-8 or UTF-16. Save it as UTF-8.`);
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw refusal;
  }
  if (text.includes('\0')) throw refusal;
  return text;
}
