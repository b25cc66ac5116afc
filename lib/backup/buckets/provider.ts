import type { Readable } from 'node:stream';

/** An object, or in a shallow listing a folder, whose key ends with a slash and whose size is 0. */
export interface BucketEntry {
  key: string;
  sizeBytes: number;
}

export interface PageRequest {
  prefix: string;
  /** A provider may leave out the keys up to this one. */
  after?: string;
  /** Lists folders in place of what is in them. */
  shallow?: boolean;
  /** The `next` of the page before. */
  token?: string;
}

export interface Page {
  entries: BucketEntry[];
  next?: string;
}

/** A PUT to this URL, with these headers, writes one object. */
export interface SignedUpload {
  url: string;
  headers: Record<string, string>;
}

export interface RequestFailure {
  /** The server's own name for the cause, if the server answered. */
  code?: string;
  message: string;
}

/** The requests to one kind of storage. `Bucket` adds what all kinds have in common. */
export interface Provider {
  /** If `body` fails, the object doesn't appear. Each request needs a deadline of its own. */
  write(key: string, body: Readable, signal: AbortSignal): Promise<void>;
  /** Returns `undefined` if the bucket exists and has no such object. */
  read(key: string, signal: AbortSignal): Promise<Readable | undefined>;
  listPage(request: PageRequest, signal: AbortSignal): Promise<Page>;
  /** Succeeds if there is no such object. */
  delete(key: string, signal: AbortSignal): Promise<void>;
  /** Deletes the versions that a bucket with versioning holds of the objects below `prefix`, the present ones too. */
  deleteVersions(prefix: string, signal: AbortSignal): Promise<void>;
  /** It is missing if the storage discards unfinished uploads by itself. */
  abortUploads?(shouldAbort: (key: string) => boolean): Promise<void>;
  presign(key: string, validForSeconds: number, signal: AbortSignal): Promise<string>;
  presignUpload(key: string, validForSeconds: number, signal: AbortSignal): Promise<SignedUpload>;
  /**
   * What may be shown of an error from the cloud's library, or `undefined` for any other error. A tenant chooses the
   * endpoint and reads the result, so this must not repeat the answer of a server that is no storage.
   */
  failureOf(error: unknown): RequestFailure | undefined;
}
