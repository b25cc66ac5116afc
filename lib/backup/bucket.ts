import { Readable } from 'node:stream';
import { locationOf } from '../api/storage-location.ts';
import { UserError } from '../process/errors.ts';
import { readWithDeadline } from '../process/read-with-deadline.ts';
import type { StorageAccess } from './access.ts';
import type { BucketEntry, Provider, SignedUpload } from './buckets/provider.ts';
import { withDeadline } from './buckets/requests.ts';

export type { BucketEntry };

// No kind of storage lets every signature last longer.
const MAX_URL_SECONDS = 7 * 24 * 3600;
// Servers and URL parsers resolve `..`, backslashes, escapes and empty names in their own ways.
const PLAIN_KEY = /^(\.*[\w-][\w.-]*(\/|$))*$/;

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
    this.name = locationOf(access).bucket;
  }

  /** Replaces the object if it exists. If `content` fails, nothing changes. */
  async write(
    key: string,
    content: AsyncIterable<Uint8Array> | Uint8Array | string,
    signal: AbortSignal,
  ): Promise<void> {
    await this.#attempt('write', key, async (provider) => {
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
    return this.#attempt('read', key, async (provider) => {
      const body = await withDeadline(signal, (deadline) => provider.read(key, deadline));
      // An error that comes before the first read is thrown by that read, and must not end the process.
      body?.on('error', () => {});
      return body && readWithDeadline<Uint8Array>(body, 'the storage', signal);
    });
  }

  /** A URL from which anyone can download the object. It expires earlier if the credentials do. */
  presign(key: string, validForSeconds: number): Promise<string> {
    const seconds = Math.min(validForSeconds, MAX_URL_SECONDS);
    return this.#attempt('sign a URL for', key, (provider) =>
      withDeadline(undefined, (deadline) => provider.presign(key, seconds, deadline)),
    );
  }

  /** The same for writing the object. The server encrypts it like any other. */
  presignUpload(key: string, validForSeconds: number): Promise<SignedUpload> {
    const seconds = Math.min(validForSeconds, MAX_URL_SECONDS);
    return this.#attempt('sign a URL for', key, (provider) =>
      withDeadline(undefined, (deadline) => provider.presignUpload(key, seconds, deadline)),
    );
  }

  /** Yields what is below `prefix` in the order of the keys. It holds one page at a time, and each has a deadline. */
  async *entries(prefix: string, { after, shallow, signal }: ListOptions = {}): AsyncIterable<BucketEntry> {
    let token: string | undefined;
    do {
      const request = { prefix, after, shallow, token };
      const { entries, next } = await this.#attempt('list', prefix, (provider) =>
        withDeadline(signal, (deadline) => provider.listPage(request, deadline)),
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
  delete(key: string, signal?: AbortSignal): Promise<void> {
    return this.#attempt('delete', key, (provider) =>
      withDeadline(signal, (deadline) => provider.delete(key, deadline)),
    );
  }

  /**
   * Deletes the few objects below `prefix`, and their versions. If the storage refuses the latter, the objects are
   * deleted all the same, which ends their signed URLs, and the refusal is returned.
   */
  async erase(prefix: string, signal: AbortSignal): Promise<StorageError | undefined> {
    const refusal = await this.#attempt('delete the versions of', prefix, (provider) =>
      withDeadline(signal, (deadline) => provider.deleteVersions(prefix, deadline)),
    ).then(
      () => undefined,
      (error: unknown) => {
        if (error instanceof StorageError && error.code !== undefined) return error;
        throw error;
      },
    );
    for await (const { key } of this.entries(prefix, { signal })) await this.delete(key, signal);
    return refusal;
  }

  abortUploads(shouldAbort: (key: string) => boolean): Promise<void> {
    return this.#attempt('remove unfinished uploads', undefined, async (provider) =>
      provider.abortUploads?.((key) => this.#mayUse(key) && shouldAbort(key)),
    );
  }

  #mayUse(key: string): boolean {
    const { onlyBelow } = this.#access;
    return onlyBelow === undefined || (key.startsWith(onlyBelow) && PLAIN_KEY.test(key));
  }

  /** Every request goes through here. */
  async #attempt<T>(verb: string, key: string | undefined, request: (provider: Provider) => Promise<T>): Promise<T> {
    if (key !== undefined && !this.#mayUse(key))
      throw new UserError(
        `With Quorate's cloud identity, this namespace may use only plain paths below ${this.#access.onlyBelow}, and not ${JSON.stringify(key)}.`,
      );
    const provider = await (this.#provider ??= openProvider(this.#access));
    try {
      return await request(provider);
    } catch (error) {
      const failure = provider.failureOf(error);
      const what = key ? `${verb} ${key}` : verb;
      const cause = failure ? new Error(failure.message) : error;
      throw new StorageError(`could not ${what} in bucket ${this.name}`, failure?.code, cause);
    }
  }
}

/** The clouds' libraries are large, so each is loaded when it is first used. */
async function openProvider(access: StorageAccess): Promise<Provider> {
  if ('azure' in access) return (await import('./buckets/azure.ts')).openAzure(access);
  if ('gcs' in access) return new (await import('./buckets/gcs.ts')).GcsProvider(access);
  return new (await import('./buckets/s3.ts')).S3Provider(access);
}
