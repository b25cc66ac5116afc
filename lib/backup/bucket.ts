import { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  paginateListObjectsV2,
  S3ServiceException,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { readWithDeadline } from '../process/read-with-deadline.ts';
import type { StorageAccess } from './api.ts';
import { s3Client } from './s3-client.ts';

// The smallest part that S3 accepts, which allows an object of 52 GB. A few parts are in memory at a time.
const PART_BYTES = 5 * 2 ** 20;
// The SDK's own timeout stops counting once the response's headers have arrived.
const SMALL_REQUEST_TIMEOUT_MS = 60_000;

const withTimeout = (): { abortSignal: AbortSignal } => ({
  abortSignal: AbortSignal.timeout(SMALL_REQUEST_TIMEOUT_MS),
});
const isS3Error = (error: unknown, name: string): boolean => error instanceof S3ServiceException && error.name === name;

/** Reads and writes the objects of one S3 bucket as streams. */
export class Bucket {
  readonly #client: S3Client;
  readonly #name: string;

  constructor(access: StorageAccess) {
    this.#client = s3Client(access);
    this.#name = access.s3.bucket;
  }

  /** If `content` fails, the object doesn't appear. */
  async write(key: string, content: AsyncIterable<Uint8Array> | string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const body = Readable.from(typeof content === 'string' ? Buffer.from(content) : content, { objectMode: false });
    const params = { Bucket: this.#name, Key: key, Body: body };
    const upload = new Upload({ client: this.#client, params, partSize: PART_BYTES, queueSize: 1 });
    const abort = (): void => void upload.abort();
    signal.addEventListener('abort', abort);
    try {
      await this.#attempt(`write ${key}`, () => upload.done());
    } finally {
      signal.removeEventListener('abort', abort);
      body.destroy();
    }
  }

  /** Returns `undefined` if the server says that there is no such object. */
  read(key: string, signal: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined> {
    return this.#attempt(`read ${key}`, async () => {
      try {
        const command = new GetObjectCommand({ Bucket: this.#name, Key: key });
        const { Body } = await this.#client.send(command, { abortSignal: signal });
        return readWithDeadline<Uint8Array>(Body as Readable, 'the storage', signal);
      } catch (error) {
        if (isS3Error(error, 'NoSuchKey')) return undefined;
        throw error;
      }
    });
  }

  presign(key: string, expiresIn: number): Promise<string> {
    return getSignedUrl(this.#client, new GetObjectCommand({ Bucket: this.#name, Key: key }), { expiresIn });
  }

  list(prefix: string): Promise<string[]> {
    return this.#attempt(`list ${prefix}`, async () => {
      const keys: string[] = [];
      const pages = paginateListObjectsV2(
        { client: this.#client },
        { Bucket: this.#name, Prefix: prefix },
        withTimeout(),
      );
      for await (const { Contents = [] } of pages) keys.push(...Contents.flatMap(({ Key }) => Key ?? []));
      return keys;
    });
  }

  /** Objects are deleted one at a time, because bulk deletion needs a checksum on which servers disagree. */
  async delete(key: string, abortSignal = withTimeout().abortSignal): Promise<void> {
    const command = new DeleteObjectCommand({ Bucket: this.#name, Key: key });
    await this.#attempt(`delete ${key}`, () => this.#client.send(command, { abortSignal }));
  }

  /** Lists the uploads of the whole bucket, because MinIO treats a prefix as a complete key. */
  abortUploads(shouldAbort: (key: string) => boolean): Promise<void> {
    return this.#attempt('remove unfinished uploads', async () => {
      let markers: { KeyMarker?: string; UploadIdMarker?: string } | undefined = {};
      while (markers !== undefined) {
        const command: ListMultipartUploadsCommand = new ListMultipartUploadsCommand({
          Bucket: this.#name,
          ...markers,
        });
        const page = await this.#client.send(command, withTimeout());
        for (const { Key = '', UploadId } of page.Uploads ?? []) if (shouldAbort(Key)) await this.#abort(Key, UploadId);
        const more = page.IsTruncated && page.NextKeyMarker;
        markers = more ? { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker } : undefined;
      }
    });
  }

  async #abort(Key: string, UploadId: string | undefined): Promise<void> {
    try {
      await this.#client.send(new AbortMultipartUploadCommand({ Bucket: this.#name, Key, UploadId }), withTimeout());
    } catch (error) {
      if (!isS3Error(error, 'NoSuchUpload')) throw error;
    }
  }

  async #attempt<T>(what: string, request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (cause) {
      const code = cause instanceof S3ServiceException ? ` (${cause.name})` : '';
      throw new Error(`could not ${what} in bucket ${this.#name}${code}`, { cause });
    }
  }
}
