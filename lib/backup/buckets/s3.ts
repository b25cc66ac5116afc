import type { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3ServiceException,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import type { S3Access } from '../access.ts';
import type { Page, PageRequest, Provider, RequestFailure, SignedUpload } from './provider.ts';
import { PART_BYTES, withDeadline } from './requests.ts';
import { s3Client } from './s3-client.ts';

/** Amazon S3, and the servers that are compatible with it. */
export class S3Provider implements Provider {
  readonly #client: S3Client;
  readonly #name: string;
  readonly #encryption: { ServerSideEncryption: 'aws:kms'; SSEKMSKeyId: string } | undefined;

  constructor(access: S3Access) {
    this.#client = s3Client(access);
    this.#name = access.s3.bucket;
    const { kmsKeyID } = access.s3;
    this.#encryption = kmsKeyID ? { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: kmsKeyID } : undefined;
  }

  async write(key: string, body: Readable, signal: AbortSignal): Promise<void> {
    const params = { Bucket: this.#name, Key: key, Body: body, ...this.#encryption };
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

  async presignUpload(key: string, expiresIn: number): Promise<SignedUpload> {
    const encryption = this.#encryption;
    const command = new PutObjectCommand({ Bucket: this.#name, Key: key, ...encryption });
    const headers = {
      ...(encryption && {
        'x-amz-server-side-encryption': encryption.ServerSideEncryption,
        'x-amz-server-side-encryption-aws-kms-key-id': encryption.SSEKMSKeyId,
      }),
    };
    return { url: await getSignedUrl(this.#client, command, { expiresIn }), headers };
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

  /**
   * A listing of versions takes a right of its own, which a bucket without versioning should not need. So this deletes
   * the present version of each object, which brings up the one before it.
   */
  async deleteVersions(prefix: string, abortSignal: AbortSignal): Promise<void> {
    for (;;) {
      const [entry] = (await this.listPage({ prefix }, abortSignal)).entries;
      if (!entry) return;
      const object = { Bucket: this.#name, Key: entry.key };
      const { VersionId } = await this.#client.send(new HeadObjectCommand(object), { abortSignal });
      if (VersionId === undefined) return;
      await this.#client.send(new DeleteObjectCommand({ ...object, VersionId }), { abortSignal });
    }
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
