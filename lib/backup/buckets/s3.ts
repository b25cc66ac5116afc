import type { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  S3ServiceException,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import type { S3Access } from '../access.ts';
import type { Page, PageRequest, Provider, RequestFailure } from './provider.ts';
import { PART_BYTES, withDeadline } from './requests.ts';
import { s3Client } from './s3-client.ts';

/** Amazon S3, and the servers that are compatible with it. */
export class S3Provider implements Provider {
  readonly #client: S3Client;
  readonly #name: string;
  readonly #kmsKeyId: string | undefined;

  constructor(access: S3Access) {
    this.#client = s3Client(access);
    this.#name = access.s3.bucket;
    this.#kmsKeyId = access.s3.kmsKeyID;
  }

  async write(key: string, body: Readable, signal: AbortSignal): Promise<void> {
    const encryption = this.#kmsKeyId && { ServerSideEncryption: 'aws:kms' as const, SSEKMSKeyId: this.#kmsKeyId };
    const params = { Bucket: this.#name, Key: key, Body: body, ...encryption };
    const upload = new Upload({ client: this.#client, params, partSize: PART_BYTES, queueSize: 1 });
    const abort = (): void => void upload.abort();
    signal.addEventListener('abort', abort);
    try {
      await upload.done();
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  async read(key: string, abortSignal: AbortSignal): Promise<Readable | undefined> {
    try {
      const { Body } = await this.#client.send(new GetObjectCommand({ Bucket: this.#name, Key: key }), { abortSignal });
      return Body as Readable;
    } catch (error) {
      if (this.failureOf(error)?.code === 'NoSuchKey') return undefined;
      throw error;
    }
  }

  presign(key: string, expiresIn: number): Promise<string> {
    return getSignedUrl(this.#client, new GetObjectCommand({ Bucket: this.#name, Key: key }), { expiresIn });
  }

  async listPage({ prefix, after, shallow, token }: PageRequest, abortSignal: AbortSignal): Promise<Page> {
    const command = new ListObjectsV2Command({
      Bucket: this.#name,
      Prefix: prefix,
      StartAfter: after,
      Delimiter: shallow ? '/' : undefined,
      ContinuationToken: token,
    });
    const page = await this.#client.send(command, { abortSignal });
    const entries = [
      ...(page.Contents ?? []).map(({ Key = '', Size = 0 }) => ({ key: Key, sizeBytes: Size })),
      ...(page.CommonPrefixes ?? []).map(({ Prefix = '' }) => ({ key: Prefix, sizeBytes: 0 })),
    ];
    return { entries, next: page.NextContinuationToken };
  }

  /** Objects are deleted one at a time, because bulk deletion needs a checksum on which servers disagree. */
  async delete(key: string, abortSignal: AbortSignal): Promise<void> {
    await this.#client.send(new DeleteObjectCommand({ Bucket: this.#name, Key: key }), { abortSignal });
  }

  /** Lists the uploads of the whole bucket, because MinIO treats a prefix as a complete key. */
  async abortUploads(shouldAbort: (key: string) => boolean): Promise<void> {
    let markers: { KeyMarker?: string; UploadIdMarker?: string } | undefined = {};
    while (markers !== undefined) {
      const command: ListMultipartUploadsCommand = new ListMultipartUploadsCommand({ Bucket: this.#name, ...markers });
      const page = await withDeadline(undefined, (abortSignal) => this.#client.send(command, { abortSignal }));
      for (const { Key = '', UploadId } of page.Uploads ?? []) if (shouldAbort(Key)) await this.#abort(Key, UploadId);
      const more = page.IsTruncated && page.NextKeyMarker;
      markers = more ? { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker } : undefined;
    }
  }

  failureOf(error: unknown): RequestFailure | undefined {
    return error instanceof S3ServiceException ? { code: error.name, message: error.message } : undefined;
  }

  async #abort(Key: string, UploadId: string | undefined): Promise<void> {
    try {
      const command = new AbortMultipartUploadCommand({ Bucket: this.#name, Key, UploadId });
      await withDeadline(undefined, (abortSignal) => this.#client.send(command, { abortSignal }));
    } catch (error) {
      if (this.failureOf(error)?.code !== 'NoSuchUpload') throw error;
    }
  }
}
