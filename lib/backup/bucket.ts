import { Readable } from 'node:stream';
import { readWithDeadline } from '../process/read-with-deadline.ts';
import type { StorageAccess } from './access.ts';
import { smallRequestDeadline, type BucketEntry, type Provider } from './buckets/provider.ts';

export type { BucketEntry };

export interface ListOptions {
  /** Lists only the keys that come after this one. */
  after?: string;
  /** Lists the folders directly below the prefix in place of what is in them. */
  shallow?: boolean;
  signal?: AbortSignal;
}

/** A request to the storage failed. `code` is the server's name for the cause, if the server answered. */
export class StorageError extends Error {
  readonly code: string | undefined;

  constructor(message: string, code: string | undefined, cause: unknown) {
    super(code === undefined ? message : `${message} (${code})`, { cause });
    this.code = code;
  }
}

/** Reads and writes the objects of one bucket as streams, whatever the kind of storage. */
export class Bucket {
  readonly name: string;
  readonly #access: StorageAccess;
  #provider: Promise<Provider> | undefined;

  constructor(access: StorageAccess) {
    this.#access = access;
    this.name = access.s3.bucket;
  }

  /** Replaces the object if it exists. If `content` fails, nothing changes. */
  async write(
    key: string,
    content: AsyncIterable<Uint8Array> | Uint8Array | string,
    signal: AbortSignal,
  ): Promise<void> {
    await this.#attempt(`write ${key}`, async (provider) => {
      signal.throwIfAborted();
      const isWhole = typeof content === 'string' || content instanceof Uint8Array;
      const body = Readable.from(isWhole ? Buffer.from(content) : content, { objectMode: false });
      try {
        await provider.write(key, body, signal);
      } finally {
        body.destroy();
      }
    });
  }

  /** Returns `undefined` if the server says that there is no such object. */
  read(key: string, signal: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined> {
    return this.#attempt(`read ${key}`, async (provider) => {
      const body = await provider.read(key, signal);
      return body && readWithDeadline<Uint8Array>(body, 'the storage', signal);
    });
  }

  /** A URL from which anyone can download the object. It expires earlier if the credentials do. */
  presign(key: string, validForSeconds: number): Promise<string> {
    return this.#attempt(`sign a URL for ${key}`, (provider) =>
      provider.presign(key, validForSeconds, smallRequestDeadline()),
    );
  }

  /** Yields what is below `prefix` in the order of the keys. It holds one page at a time, and each has a deadline. */
  async *entries(prefix: string, { after, shallow, signal }: ListOptions = {}): AsyncIterable<BucketEntry> {
    let token: string | undefined;
    do {
      const request = { prefix, after, shallow, token };
      const deadline = AbortSignal.any([smallRequestDeadline(), ...(signal ? [signal] : [])]);
      const { entries, next } = await this.#attempt(`list ${prefix}`, (provider) =>
        provider.listPage(request, deadline),
      );
      yield* entries.filter(({ key }) => key > (after ?? '')).sort((a, b) => (a.key < b.key ? -1 : 1));
      token = next;
    } while (token);
  }

  /** All keys below `prefix`, in order. */
  async list(prefix: string): Promise<string[]> {
    const keys: string[] = [];
    for await (const { key } of this.entries(prefix)) keys.push(key);
    return keys;
  }

  /** Succeeds if there is no such object. */
  delete(key: string, signal = smallRequestDeadline()): Promise<void> {
    return this.#attempt(`delete ${key}`, (provider) => provider.delete(key, signal));
  }

  abortUploads(shouldAbort: (key: string) => boolean): Promise<void> {
    return this.#attempt('remove unfinished uploads', async (provider) => provider.abortUploads?.(shouldAbort));
  }

  async #attempt<T>(what: string, request: (provider: Provider) => Promise<T>): Promise<T> {
    const provider = await (this.#provider ??= loadProvider(this.#access));
    try {
      return await request(provider);
    } catch (cause) {
      throw new StorageError(`could not ${what} in bucket ${this.name}`, provider.codeOf(cause), cause);
    }
  }
}

/** The clouds' libraries are large, so each is loaded when it is first used. */
async function loadProvider(access: StorageAccess): Promise<Provider> {
  return new (await import('./buckets/s3.ts')).S3Provider(access);
}
