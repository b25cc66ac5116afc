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

/** The requests to one kind of storage. `Bucket` adds what all kinds have in common. */
export interface Provider {
  /** If `body` fails, the object doesn't appear. */
  write(key: string, body: Readable, signal: AbortSignal): Promise<void>;
  /** Returns `undefined` if the bucket exists and has no such object. */
  read(key: string, signal: AbortSignal): Promise<Readable | undefined>;
  listPage(request: PageRequest, signal: AbortSignal): Promise<{ entries: BucketEntry[]; next?: string }>;
  /** Succeeds if there is no such object. */
  delete(key: string, signal: AbortSignal): Promise<void>;
  /** It is missing if the storage discards unfinished uploads by itself. */
  abortUploads?(shouldAbort: (key: string) => boolean): Promise<void>;
  presign(key: string, validForSeconds: number, signal: AbortSignal): Promise<string>;
  /** The server's own name for the cause of an error, if the server answered. */
  codeOf(error: unknown): string | undefined;
}

const SMALL_REQUEST_TIMEOUT_MS = 60_000;

/** The deadline of a request that carries no snapshot. */
export const smallRequestDeadline = (): AbortSignal => AbortSignal.timeout(SMALL_REQUEST_TIMEOUT_MS);
