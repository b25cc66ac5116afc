import { request, type Dispatcher } from 'undici';
import { VERSION } from '../process/version.ts';
import { hasReason, KubeError, type Draft, type KubeApi, type ObjectName, type Selection } from './api.ts';
import type { KubeObject } from './objects.ts';
import type { PooledKubeConfig } from './pooled-config.ts';
import { collectionPath, type Resource } from './resources.ts';

export interface ClientOptions {
  /** Shown in audit logs, and by default as the field manager. */
  agent?: string;
  fieldManager?: string;
  /** For each request, and so for each page of a list. */
  timeoutMs?: number;
  /** The most objects that one request asks for. */
  pageSize?: number;
}

interface Snapshot<T> {
  items: T[];
  resourceVersion: string;
}

interface Call {
  query?: Record<string, string | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
}

const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
const LIST_ATTEMPTS = 3;

/** Sends and receives raw JSON, because client-node's typed clients drop unknown fields and have no deadline. */
export class KubeClient implements KubeApi {
  readonly config: PooledKubeConfig;
  readonly #agent: string;
  readonly #timeoutMs: number;
  readonly #pageSize: number;
  readonly #writeQuery: Call['query'];

  constructor(config: PooledKubeConfig, options: ClientOptions = {}) {
    const { agent = 'quorate', fieldManager, timeoutMs = 10_000, pageSize = 500 } = options;
    this.config = config;
    this.#agent = `${agent}/${VERSION}`;
    this.#timeoutMs = timeoutMs;
    this.#pageSize = pageSize;
    this.#writeQuery = { fieldValidation: 'Strict', fieldManager };
  }

  get<T extends KubeObject>(resource: Resource<T>, name: ObjectName): Promise<T | undefined> {
    return unlessMissing(this.call<T>('GET', objectPath(resource, name)));
  }

  async getMetadata(resource: Resource<KubeObject>, name: ObjectName): Promise<KubeObject['metadata'] | undefined> {
    const headers = { accept: METADATA_ONLY };
    return (await unlessMissing(this.call<KubeObject>('GET', objectPath(resource, name), { headers })))?.metadata;
  }

  async list<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): Promise<T[]> {
    return (await this.snapshot(resource, selection)).items;
  }

  /**
   * Lists objects, and returns the resource version at which a watch can start. All pages are from that one version.
   * `trim` is applied as each page arrives, so that what it drops is never in memory for the whole list.
   */
  async snapshot<T extends KubeObject>(
    resource: Resource<T>,
    selection: Selection,
    trim: (object: T) => T = (object) => object,
  ): Promise<Snapshot<T>> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#readPages(resource, selection, trim);
      } catch (error) {
        // etcd has compacted the list's version. The error offers a token to go on with, but that would mix two versions.
        const hasExpired = error instanceof KubeError && error.status === 410;
        if (!hasExpired || attempt === LIST_ATTEMPTS) throw error;
      }
    }
  }

  async #readPages<T extends KubeObject>(
    resource: Resource<T>,
    { namespace, metadataOnly, keep, ...selectors }: Selection,
    trim: (object: T) => T,
  ): Promise<Snapshot<T>> {
    // An empty list of metadata has null for its items.
    type Page = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };
    const headers = metadataOnly && { accept: METADATA_ONLY.replace('Metadata', 'MetadataList') };
    const { apiVersion, kind } = resource;
    const items: T[] = [];
    let token: string | undefined;
    for (;;) {
      const query = { ...selectors, limit: String(this.#pageSize), continue: token };
      const page: Page = await this.call('GET', collectionPath(resource, namespace), { query, headers });
      for (const item of page.items ?? []) {
        const object = { ...item, apiVersion, kind };
        if (keep?.(object) ?? true) items.push(trim(object));
      }
      token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  create<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>): Promise<T> {
    const body = { ...draft, apiVersion: resource.apiVersion, kind: resource.kind };
    const path = resource.parent
      ? `${objectPath(resource.parent, draft.metadata)}/${resource.plural}`
      : collectionPath(resource, draft.metadata.namespace);
    return this.call('POST', path, { body, query: this.#writeQuery });
  }

  replace<T extends KubeObject>(resource: Resource<T>, object: T, subresource?: 'status'): Promise<T> {
    return this.call('PUT', objectPath(resource, object.metadata, subresource), {
      body: object,
      query: this.#writeQuery,
    });
  }

  patch<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    patch: object,
    part?: 'status' | 'conditions',
  ): Promise<T> {
    const path = objectPath(resource, name, part && 'status');
    if (part !== 'conditions') {
      const headers = { 'content-type': 'application/merge-patch+json' };
      return this.call('PATCH', path, { body: patch, headers, query: this.#writeQuery });
    }
    return this.call('PATCH', path, {
      body: { apiVersion: resource.apiVersion, kind: resource.kind, metadata: { name: name.name }, ...patch },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      query: { ...this.#writeQuery, fieldManager: 'quorate-conditions', force: 'true' },
    });
  }

  async delete(resource: Resource<KubeObject>, name: ObjectName & { uid?: string }): Promise<void> {
    const body = { propagationPolicy: 'Background', preconditions: { uid: name.uid } };
    try {
      await this.call('DELETE', objectPath(resource, name), { body });
    } catch (error) {
      // A conflict says that the name now belongs to another UID, so the object that was meant is gone.
      if (!hasReason(error, 'NotFound') && !hasReason(error, 'Conflict')) throw error;
    }
  }

  /** Sends any request that has a JSON response. */
  async call<T>(method: Dispatcher.HttpMethod, path: string, { query = {}, body, headers }: Call = {}): Promise<T> {
    const url = new URL(`${this.config.getCurrentCluster()?.server ?? ''}${path}`);
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, value);
    const authorization = await this.config.authorize();
    let status: number;
    let text: string;
    // `AbortSignal.timeout` would outlive the request, and make an error for each one.
    const deadline = new AbortController();
    const timer = setTimeout(
      () => deadline.abort(new DOMException('The operation was aborted due to timeout', 'TimeoutError')),
      this.#timeoutMs,
    );
    try {
      const response = await request(url, {
        method,
        dispatcher: authorization.dispatcher,
        signal: deadline.signal,
        body: body === undefined ? undefined : JSON.stringify(body),
        headers: {
          ...authorization.headers,
          'user-agent': this.#agent,
          'content-type': 'application/json',
          accept: 'application/json',
          ...headers,
        },
      });
      status = response.statusCode;
      text = await response.body.text();
    } catch (cause) {
      // Aborting a request ends only its HTTP/2 stream. Reconnect, in case the server behind the connection hangs.
      if (this.config.multiplexed) this.config.close();
      throw new Error(`${method} ${url.origin}${path} got no answer`, { cause });
    } finally {
      clearTimeout(timer);
    }
    // Reconnect, because a load balancer keeps existing connections to a server that it has taken out of rotation.
    if (this.config.multiplexed && (status >= 500 || status === 429)) this.config.close();
    if (status >= 300) throw responseError(status, text, `${method} ${path}`);
    return JSON.parse(text) as T;
  }
}

function objectPath(resource: Resource<KubeObject>, { namespace, name }: ObjectName, subresource?: string): string {
  const path = `${collectionPath(resource, namespace)}/${encodeURIComponent(name)}`;
  return subresource === undefined ? path : `${path}/${subresource}`;
}

function responseError(status: number, text: string, what: string): KubeError {
  try {
    const { reason = '', message = `${what} failed with ${status}` } = JSON.parse(text) as Record<string, string>;
    return new KubeError(status, reason, message);
  } catch {
    return new KubeError(status, status === 404 ? 'NotFound' : '', `${what} failed with ${status}`);
  }
}

async function unlessMissing<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (hasReason(error, 'NotFound')) return undefined;
    throw error;
  }
}
