import type { Agent } from 'node:http';
import type { Readable } from 'node:stream';
import { gaxios, type GoogleAuth } from 'google-auth-library';
import { z } from 'zod';
import type { GcsAccess } from '../access.ts';
import { googleAuth, NO_PROJECT } from './gcs-auth.ts';
import type { Page, PageRequest, Provider, RequestFailure, SignedUpload } from './provider.ts';
import { agentFor, ATTEMPTS, partsOf, withDeadline, type Part } from './requests.ts';

const MAX_ANSWER_BYTES = 8 * 2 ** 20;
const MORE_PARTS_EXPECTED = 308;

const Listing = z.object({
  items: z
    .array(z.object({ name: z.string(), size: z.coerce.number().default(0), generation: z.coerce.string().optional() }))
    .default([]),
  prefixes: z.array(z.string()).default([]),
  nextPageToken: z.string().optional(),
});

/** The errors of the storage and of IAM, and those of the token server. */
const Refusal = z.union([
  z
    .object({ error: z.object({ message: z.string(), errors: z.array(z.object({ reason: z.string() })).nullish() }) })
    .transform(({ error }) => ({ code: error.errors?.[0]?.reason, message: error.message })),
  z
    .object({ error: z.string(), error_description: z.string() })
    .transform(({ error, error_description: message }) => ({ code: error, message })),
]);

type SignedRequest = { action: 'read' } | { action: 'write'; extensionHeaders: Record<string, string> };

const isNotFound = (error: unknown): boolean => error instanceof gaxios.GaxiosError && error.status === 404;

/**
 * Google Cloud Storage. It discards an unfinished upload after a week. Requests go through Google's library for
 * authentication, because those of its storage library can't be cancelled or given a CA. That one only signs URLs.
 */
export class GcsProvider implements Provider {
  readonly #place: GcsAccess['gcs'];
  readonly #origin: string;
  readonly #objects: string;
  readonly #auth: GoogleAuth;
  readonly #agent: Agent;

  constructor(access: GcsAccess) {
    this.#place = access.gcs;
    this.#origin = new URL(access.gcs.endpoint ?? 'https://storage.googleapis.com').origin;
    this.#objects = `/storage/v1/b/${access.gcs.bucket}/o`;
    this.#auth = googleAuth(access);
    this.#agent = agentFor(this.#origin, access.caCert);
  }

  async write(name: string, body: Readable, signal: AbortSignal): Promise<void> {
    const create = (uploadType: string, data: Buffer | object): Promise<gaxios.GaxiosResponse<unknown>> => {
      const url = this.#url(`/upload${this.#objects}`, { uploadType, name, kmsKeyName: this.#place.kmsKeyName });
      const headers = { 'content-type': Buffer.isBuffer(data) ? 'application/octet-stream' : 'application/json' };
      return withDeadline(signal, (deadline) => this.#send(url, deadline, { method: 'POST', headers, data }));
    };
    let session: URL | undefined;
    for await (const part of partsOf(body)) {
      if (part.isLast && part.offset === 0) {
        await create('media', part.bytes);
        return;
      }
      const url = (session ??= this.#sessionIn(await create('resumable', { name })));
      await withDeadline(signal, (deadline) => this.#sendPart(url, part, deadline));
    }
  }

  async read(key: string, signal: AbortSignal): Promise<Readable | undefined> {
    try {
      const url = this.#url(`${this.#objects}/${encodeURIComponent(key)}`, { alt: 'media' });
      return (await this.#send(url, signal, { responseType: 'stream' })).data as Readable;
    } catch (error) {
      if (!isNotFound(error)) throw error;
      // A missing bucket gets the same answer as a missing object, but it can't be listed.
      await this.listPage({ prefix: key }, signal);
      return undefined;
    }
  }

  async listPage({ prefix, after, shallow, token }: PageRequest, signal: AbortSignal): Promise<Page> {
    const query = { prefix, startOffset: after, delimiter: shallow ? '/' : undefined, pageToken: token };
    const data = await this.#list(query, signal);
    const entries = [
      ...data.items.map(({ name, size }) => ({ key: name, sizeBytes: size })),
      ...data.prefixes.map((key) => ({ key, sizeBytes: 0 })),
    ];
    return { entries, next: data.nextPageToken };
  }

  async delete(key: string, signal: AbortSignal, generation?: string): Promise<void> {
    try {
      await this.#send(this.#url(`${this.#objects}/${encodeURIComponent(key)}`, { generation }), signal, {
        method: 'DELETE',
      });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  async deleteVersions(prefix: string, signal: AbortSignal): Promise<void> {
    const { items } = await this.#list({ prefix, versions: 'true' }, signal);
    for (const { name, generation } of items) await this.delete(name, signal, generation);
  }

  presign(key: string, validForSeconds: number): Promise<string> {
    return this.#sign(key, validForSeconds, { action: 'read' });
  }

  async presignUpload(key: string, validForSeconds: number): Promise<SignedUpload> {
    const { kmsKeyName } = this.#place;
    const headers = { ...(kmsKeyName && { 'x-goog-encryption-kms-key-name': kmsKeyName }) };
    return { url: await this.#sign(key, validForSeconds, { action: 'write', extensionHeaders: headers }), headers };
  }

  async #sign(key: string, validForSeconds: number, request: SignedRequest): Promise<string> {
    const { Storage } = await import('@google-cloud/storage');
    const file = new Storage({ ...NO_PROJECT, authClient: this.#auth }).bucket(this.#place.bucket).file(key);
    // The library writes the difference of these two into the URL, where it must be a whole number of seconds.
    const accessibleAt = Math.floor(Date.now() / 1000) * 1000;
    const expires = accessibleAt + validForSeconds * 1000;
    const [url] = await file.getSignedUrl({ version: 'v4', ...request, host: this.#origin, accessibleAt, expires });
    return url;
  }

  failureOf(error: unknown): RequestFailure | undefined {
    if (!(error instanceof gaxios.GaxiosError)) return undefined;
    // Whoever has the query of an upload's URL can write to it.
    if (!error.response) return { message: error.message.replace(/\?\S+/g, '') };
    const { status, data } = error.response;
    const { data: refusal } = Refusal.safeParse(typeof data === 'string' ? parseOrUndefined(data) : data);
    const message = refusal?.message ?? `the server answered HTTP ${status}, and not as Google Cloud Storage does`;
    return { code: refusal && (refusal.code ?? `HTTP ${status}`), message };
  }

  async #list(query: Record<string, string | undefined>, signal: AbortSignal): Promise<z.infer<typeof Listing>> {
    const { data } = Listing.safeParse((await this.#send(this.#url(this.#objects, query), signal)).data);
    if (!data) throw new Error('the server answered, but not as Google Cloud Storage does');
    return data;
  }

  /** Only the path and the query are taken from the server's answer, so that the token goes to no other server. */
  #sessionIn({ headers }: gaxios.GaxiosResponse<unknown>): URL {
    const named = URL.parse(headers.get('location') ?? '');
    if (!named) throw new Error('the server started no upload');
    return Object.assign(new URL(this.#origin), { pathname: named.pathname, search: named.search });
  }

  async #sendPart(session: URL, { bytes, offset, isLast }: Part, signal: AbortSignal): Promise<void> {
    const end = offset + bytes.length;
    const { headers } = await this.#send(session, signal, {
      method: 'PUT',
      headers: { 'content-range': `bytes ${offset}-${end - 1}/${isLast ? end : '*'}` },
      data: bytes,
      validateStatus: (status) => (isLast ? status === 200 || status === 201 : status === MORE_PARTS_EXPECTED),
    });
    if (!isLast && headers.get('range') !== `bytes=0-${end - 1}`)
      throw new Error(`the server did not keep all of the first ${end} bytes`);
  }

  #url(path: string, query: Record<string, string | undefined> = {}): URL {
    const url = new URL(path, this.#origin);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    return url;
  }

  #send(url: URL, signal: AbortSignal, options: gaxios.GaxiosOptions = {}): Promise<gaxios.GaxiosResponse<unknown>> {
    const retries = ATTEMPTS - 1;
    return this.#auth.request({
      url,
      signal,
      agent: this.#agent,
      redirect: 'manual',
      responseType: 'json',
      maxContentLength: options.responseType === 'stream' ? undefined : MAX_ANSWER_BYTES,
      retryConfig: { retry: retries, noResponseRetries: retries, httpMethodsToRetry: ['GET', 'PUT', 'POST', 'DELETE'] },
      ...options,
    });
  }
}

function parseOrUndefined(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
