import { randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import type { DefaultAzureCredential } from '@azure/identity';
import {
  BlobSASPermissions,
  BlobServiceClient,
  generateBlobSASQueryParameters,
  RestError,
  StorageSharedKeyCredential,
  type BlobHierarchyListSegment,
  type ContainerClient,
} from '@azure/storage-blob';
import type { AzureAccess } from '../access.ts';
import type { Page, PageRequest, Provider, RequestFailure, SignedUpload } from './provider.ts';
import { agentFor, ATTEMPTS, partsOf, withDeadline } from './requests.ts';
import { sharedCredentials } from './shared-credentials.ts';

const CLOCK_SKEW_MS = 5 * 60_000;

const identities = sharedCredentials<DefaultAzureCredential>();

export async function openAzure(access: AzureAccess): Promise<Provider> {
  if ('accountKey' in access)
    return new AzureProvider(access, new StorageSharedKeyCredential(access.azure.account, access.accountKey));
  const { DefaultAzureCredential } = await import('@azure/identity');
  // Discovery would ask Azure's public cloud about an authority that the administrator has named.
  const identity = identities('own', () => new DefaultAzureCredential({ disableInstanceDiscovery: true }));
  return new AzureProvider(access, identity);
}

/** Azure Blob Storage. It discards the blocks of an unfinished upload after a week. */
class AzureProvider implements Provider {
  readonly #place: AzureAccess['azure'];
  readonly #service: BlobServiceClient;
  readonly #container: ContainerClient;

  constructor({ azure, caCert }: AzureAccess, credential: StorageSharedKeyCredential | DefaultAzureCredential) {
    const url = azure.endpoint ?? `https://${azure.account}.blob.core.windows.net`;
    // The client passes `agent` and `redirectOptions` on to its HTTP pipeline, though its type doesn't list them.
    const options = {
      agent: agentFor(url, caCert),
      redirectOptions: { maxRetries: 0 },
      retryOptions: { maxTries: ATTEMPTS, retryDelayInMs: 200 },
    };
    this.#place = azure;
    this.#service = new BlobServiceClient(url, credential, options);
    this.#container = this.#service.getContainerClient(azure.container);
  }

  /** The library's `uploadStream` can't be cancelled while it sends blocks, and gives them no deadline. */
  async write(key: string, body: Readable, signal: AbortSignal): Promise<void> {
    const blob = this.#container.getBlockBlobClient(key);
    const { encryptionScope } = this.#place;
    const send = (request: (options: object) => Promise<unknown>): Promise<unknown> =>
      withDeadline(signal, (abortSignal) => request({ abortSignal, encryptionScope }));
    const blocks: string[] = [];
    for await (const { bytes, offset, isLast } of partsOf(body)) {
      if (isLast && offset === 0) {
        await send((options) => blob.upload(bytes, bytes.length, options));
        return;
      }
      const id = btoa(randomUUID());
      await send((options) => blob.stageBlock(id, bytes, bytes.length, options));
      blocks.push(id);
    }
    await send((options) => blob.commitBlockList(blocks, options));
  }

  async read(key: string, abortSignal: AbortSignal): Promise<Readable | undefined> {
    try {
      const blob = this.#container.getBlobClient(key);
      return (await blob.download(0, undefined, { abortSignal, maxRetryRequests: 0 })).readableStreamBody as Readable;
    } catch (error) {
      if (this.failureOf(error)?.code === 'BlobNotFound') return undefined;
      throw error;
    }
  }

  async listPage({ prefix, after, shallow, token }: PageRequest, abortSignal: AbortSignal): Promise<Page> {
    const options = { prefix: prefix || undefined, startFrom: after, abortSignal };
    const listing = shallow
      ? this.#container.listBlobsByHierarchy('/', options)
      : this.#container.listBlobsFlat(options);
    for await (const { segment, continuationToken } of listing.byPage({ continuationToken: token })) {
      const { blobItems, blobPrefixes: folders = [] }: BlobHierarchyListSegment = segment;
      const entries = [
        ...blobItems.map(({ name, properties }) => ({ key: name, sizeBytes: properties.contentLength ?? 0 })),
        ...folders.map(({ name }) => ({ key: name, sizeBytes: 0 })),
      ];
      return { entries, next: continuationToken };
    }
    return { entries: [] };
  }

  async delete(key: string, abortSignal: AbortSignal): Promise<void> {
    await this.#container.getBlobClient(key).deleteIfExists({ abortSignal });
  }

  async deleteVersions(prefix: string, abortSignal: AbortSignal): Promise<void> {
    const listing = this.#container.listBlobsFlat({ prefix, includeVersions: true, abortSignal });
    for await (const { name, versionId, isCurrentVersion } of listing) {
      if (!versionId) continue;
      // Only an earlier version can be deleted by its ID, and deleting the blob makes it one.
      if (isCurrentVersion) await this.delete(name, abortSignal);
      await this.#container.getBlobClient(name).withVersion(versionId).deleteIfExists({ abortSignal });
    }
  }

  presign(key: string, validForSeconds: number, signal: AbortSignal): Promise<string> {
    return this.#sign(key, 'r', validForSeconds, signal);
  }

  async presignUpload(key: string, validForSeconds: number, signal: AbortSignal): Promise<SignedUpload> {
    const { encryptionScope } = this.#place;
    const headers = {
      'x-ms-blob-type': 'BlockBlob',
      ...(encryptionScope && { 'x-ms-encryption-scope': encryptionScope }),
    };
    return { url: await this.#sign(key, 'w', validForSeconds, signal), headers };
  }

  async #sign(key: string, right: 'r' | 'w', validForSeconds: number, abortSignal: AbortSignal): Promise<string> {
    const { account, container: containerName } = this.#place;
    const [startsOn, expiresOn] = [new Date(Date.now() - CLOCK_SKEW_MS), new Date(Date.now() + validForSeconds * 1000)];
    const rights = { containerName, blobName: key, permissions: BlobSASPermissions.parse(right), expiresOn };
    const { credential } = this.#service;
    const signature =
      credential instanceof StorageSharedKeyCredential
        ? generateBlobSASQueryParameters(rights, credential)
        : generateBlobSASQueryParameters(
            rights,
            await this.#service.getUserDelegationKey(startsOn, expiresOn, { abortSignal }),
            account,
          );
    return `${this.#container.getBlobClient(key).url}?${signature.toString()}`;
  }

  failureOf(error: unknown): RequestFailure | undefined {
    if (!(error instanceof RestError) || !error.response) return undefined;
    const code = error.response.headers.get('x-ms-error-code');
    if (code === undefined)
      return { message: `the server answered HTTP ${error.response.status}, and not as Azure does` };
    // The other lines hold the request's ID and time.
    return { code, message: error.message.split('\n')[0] ?? '' };
  }
}
