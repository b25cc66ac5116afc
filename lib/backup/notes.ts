import type { Bucket } from './bucket.ts';
import type { SignedUpload } from './buckets/provider.ts';

export type { SignedUpload };

/** Short texts that Quorate and a machine leave each other in the storage. They hold no secret, and are not encrypted. */
export interface Notes {
  /** Returns only the start of a long object, and `undefined` if there is none. */
  read(key: string, signal: AbortSignal): Promise<string | undefined>;
  write(key: string, text: string, signal: AbortSignal): Promise<void>;
  /** Lets a machine read the one object and write the other. Neither has to exist yet. */
  links(toRead: string, toWrite: string, validForSeconds: number): Promise<NoteLinks>;
}

export interface NoteLinks {
  read: string;
  write: SignedUpload;
}

const MAX_BYTES = 1024;

export function notesIn(bucket: Pick<Bucket, 'read' | 'write' | 'presign' | 'presignUpload'>): Notes {
  return {
    async read(key, signal) {
      const stored = await bucket.read(key, signal);
      if (!stored) return undefined;
      let bytes = Buffer.alloc(0);
      for await (const chunk of stored) if ((bytes = Buffer.concat([bytes, chunk])).length >= MAX_BYTES) break;
      return bytes.toString('utf8', 0, MAX_BYTES);
    },
    write: (key, text, signal) => bucket.write(key, text, signal),
    links: async (toRead, toWrite, seconds) => ({
      read: await bucket.presign(toRead, seconds),
      write: await bucket.presignUpload(toWrite, seconds),
    }),
  };
}
