import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { UserError } from '../process/errors.ts';
import {
  BadBackup,
  type BackupStore,
  type Download,
  type ListedBackup,
  type Replay,
  type ResourceList,
  type SaveOptions,
  type ScriptLink,
  type SealedObjects,
  type SnapshotMetadata,
  type StorageAccess,
  type UpperBound,
  type VerifiedBackup,
} from './api.ts';
import { Bucket } from './bucket.ts';
import { keyAfterLog } from './changes/names.ts';
import { FileHash, hashed, SnapshotHash } from './digest.ts';
import { decrypt, deriveSecrets, newSalt } from './encryption.ts';
import { openManifest, renderManifest, type OpenedManifest } from './manifest.ts';
import { notesIn, type Notes } from './notes.ts';
import { pack, groupIntoParts, unpack } from './pack.ts';
import { sealedObjects } from './sealed-objects.ts';

type Bytes = AsyncIterable<Uint8Array>;

const MANIFEST = 'manifest.json';
const RESOURCES = 'resources.json.gz.enc';
const CHECK = '.quorate-check';
const MAX_MANIFEST_BYTES = 65_536;
const MAX_RESOURCES_BYTES = 32 * 2 ** 20;
const MANIFEST_TIMEOUT_MS = 60_000;
const PARALLEL_MANIFESTS = 8;

const snapshotName = (isCompressed: boolean, isEncrypted: boolean): string =>
  `snapshot.db${isCompressed ? '.gz' : ''}${isEncrypted ? '.enc' : ''}`;
const snapshotNameIn = ({ storedSha256, secrets }: OpenedManifest): string =>
  snapshotName(storedSha256 !== undefined, secrets !== undefined);

export function openStore(access: StorageAccess): BackupStore {
  return new BucketStore(access);
}

class BucketStore implements BackupStore {
  readonly objects: SealedObjects;
  readonly notes: Notes;
  readonly #bucket: Bucket;
  readonly #key: Buffer | undefined;
  readonly #caCert: string | undefined;

  constructor(access: StorageAccess) {
    this.#bucket = new Bucket(access);
    this.#key = access.encryptionKey;
    this.notes = notesIn(this.#bucket);
    this.objects = sealedObjects(this.#bucket, this.#key);
    this.#caCert = access.caCert;
  }

  async check(path: string, signal: AbortSignal): Promise<void> {
    const key = folderOf(path) + CHECK;
    await this.#bucket.write(key, CHECK, signal);
    if ((await this.#readText(key, signal)) !== CHECK) throw new Error(`the storage did not keep ${key}`);
    // Backups work without the right to delete.
    await this.#bucket.delete(key, signal).catch(() => {});
  }

  async save(
    path: string,
    snapshot: Bytes,
    metadata: SnapshotMetadata,
    signal: AbortSignal,
    { upperBound, resources }: SaveOptions = {},
  ): Promise<VerifiedBackup> {
    const folder = folderOf(path);
    const salt = newSalt();
    const secrets = this.#key && deriveSecrets(this.#key, salt);
    const name = snapshotName(true, secrets !== undefined);
    const json = secrets && resources && Buffer.from(JSON.stringify(resources, undefined, 2));
    if (json && json.length > MAX_RESOURCES_BYTES) {
      throw new UserError(`the cluster's objects have ${json.length} bytes, and a backup holds ${MAX_RESOURCES_BYTES}`);
    }
    if ((await this.#readText(folder + MANIFEST, signal)) !== undefined) {
      throw new Error(`${path} holds a backup already`);
    }
    try {
      const [plain, stored] = [new SnapshotHash(), new FileHash()];
      const memberSizes: number[] = [];
      let bound: UpperBound | undefined;
      const complete = requireComplete(snapshot, plain, async () => void (bound = await upperBound?.()));
      await this.#bucket.write(folder + name, hashed(pack(complete, secrets?.passphrase, memberSizes), stored), signal);
      if (json) {
        await this.#bucket.write(folder + RESOURCES, pack(Readable.from(json), secrets.resourcesPassphrase), signal);
      }
      const { sizeBytes: storedBytes, sha256: storedSha256 } = stored.digest();
      const files = { ...plain.digest(), storedBytes, storedSha256, resourcesSha256: json && hash('sha256', json) };
      const text = renderManifest({ ...metadata, ...bound, ...files, ...groupIntoParts(memberSizes) }, this.#key, salt);
      await this.#checkFiles(path, openManifest(text, this.#key, `the backup at ${path}`), signal).catch((error) => {
        // Unlike a backup that is found damaged later, this is worth another attempt.
        throw error instanceof BadBackup
          ? new Error('the storage did not keep what it was sent', { cause: error })
          : error;
      });
      await this.#bucket.write(folder + MANIFEST, text, signal);
      return await this.describe(path, signal);
    } catch (error) {
      // Report the original error, not one from cleaning up. If the cleanup fails, what remains either has no manifest
      // or has verified files.
      await this.#deleteInOrder(folder, [MANIFEST, ...(json ? [RESOURCES] : []), name]).catch(() => {});
      throw error;
    }
  }

  async verify(path: string, signal: AbortSignal): Promise<VerifiedBackup> {
    const manifest = await this.#manifest(path, signal);
    await this.#checkFiles(path, manifest, signal);
    return manifest.facts;
  }

  async describe(path: string, signal: AbortSignal): Promise<VerifiedBackup> {
    return (await this.#manifest(path, signal)).facts;
  }

  async list(path: string, signal: AbortSignal): Promise<ListedBackup[]> {
    const describe = async (key: string): Promise<ListedBackup> => {
      const folder = key.slice(0, -MANIFEST.length - 1);
      try {
        return { path: folder, facts: await this.describe(folder, signal) };
      } catch (error) {
        if (error instanceof BadBackup) return { path: folder, problem: error.message };
        throw error;
      }
    };
    const keys: string[] = [];
    for await (const key of this.#keysOutsideLogs(path === '' ? '' : folderOf(path), signal)) {
      if (key.endsWith(`/${MANIFEST}`) && isPath(key)) keys.push(key);
    }
    return Readable.from(keys).map(describe, { concurrency: PARALLEL_MANIFESTS }).toArray();
  }

  async *readSnapshot(path: string, signal: AbortSignal): Bytes {
    yield* this.#snapshot(path, await this.#manifest(path, signal), signal);
  }

  async readResources(path: string, signal: AbortSignal): Promise<ResourceList | undefined> {
    const json = await this.#resources(path, await this.#manifest(path, signal), signal);
    return json && (JSON.parse(json.toString()) as ResourceList);
  }

  async download(path: string, validForSeconds: number, replay?: Replay): Promise<Download> {
    const manifest = await this.#manifest(path, AbortSignal.timeout(MANIFEST_TIMEOUT_MS));
    const url = await this.#bucket.presign(folderOf(path) + snapshotNameIn(manifest), validForSeconds);
    const { parts, storedSha256 } = manifest;
    const snapshot = {
      url,
      caCert: this.#caCert,
      sha256: manifest.facts.sha256,
      passphrase: manifest.secrets?.passphrase,
      parts: parts && storedSha256 ? { ...parts, storedSha256 } : undefined,
    };
    if (!replay) return snapshot;
    const replayUrl = await this.#bucket.presign(folderOf(path) + replay.file, validForSeconds);
    return { ...snapshot, replay: { url: replayUrl, sha256: replay.sha256 } };
  }

  async saveScript(path: string, script: string, validForSeconds: number, signal: AbortSignal): Promise<ScriptLink> {
    // A second attempt must not overwrite the script for which a machine's bootstrap data has the key.
    const [name, key] = [`${folderOf(path)}script-${newSalt().slice(0, 12)}.gz.enc`, newSalt()];
    const stored = await buffer(pack(Readable.from(Buffer.from(script)), key));
    await this.#bucket.write(name, stored, signal);
    const url = await this.#bucket.presign(name, validForSeconds);
    return { url, caCert: this.#caCert, sha256: hash('sha256', stored), key };
  }

  erase(path: string, signal: AbortSignal): Promise<Error | undefined> {
    return this.#bucket.erase(folderOf(path), signal);
  }

  async saveReplay(path: string, script: Bytes, signal: AbortSignal): Promise<Replay> {
    const { secrets } = await this.#manifest(path, signal);
    const [file, plain] = [`replay-${newSalt().slice(0, 12)}.gz${secrets ? '.enc' : ''}`, new FileHash()];
    let failure: unknown;
    const content = async function* (): Bytes {
      try {
        yield* pack(hashed(script, plain), secrets?.passphrase);
      } catch (error) {
        throw (failure = error);
      }
    };
    // A damaged segment must not look like a failure of the storage, which is tried again.
    await this.#bucket.write(folderOf(path) + file, content(), signal).catch((error: unknown) => {
      throw failure ?? error;
    });
    const replay = { file, sha256: plain.digest().sha256 };
    await this.verifyReplay(path, replay, signal);
    return replay;
  }

  async verifyReplay(path: string, replay: Replay, signal: AbortSignal): Promise<void> {
    for await (const _ of this.readReplay(path, replay, signal));
  }

  async *readReplay(path: string, { file, sha256 }: Replay, signal: AbortSignal): Bytes {
    const [{ secrets }, plain] = [await this.#manifest(path, signal), new FileHash()];
    const script = unpack(this.#file(path, file, signal), secrets?.passphrase, damaged(path, file).message);
    yield* hashed(script, plain);
    if (plain.digest().sha256 !== sha256) throw damaged(path, `${file} is not as it was written`);
  }

  async remove(path: string, except?: string): Promise<void> {
    const [folder, kept] = [folderOf(path), except === undefined ? undefined : folderOf(except)];
    const shouldRemove = (key: string): boolean =>
      key.startsWith(folder) && !(kept !== undefined && key.startsWith(kept));
    // Keys are sorted, so a manifest is deleted before its snapshot, and a half-removed backup never looks valid.
    for (const key of (await this.#bucket.list(folder)).filter(shouldRemove)) await this.#bucket.delete(key);
    await this.#bucket.abortUploads(shouldRemove);
  }

  /** A log of changes grows by thousands of objects a day, so the listing starts again behind each. */
  async *#keysOutsideLogs(prefix: string, signal: AbortSignal): AsyncIterable<string> {
    let after: string | undefined;
    do {
      const entries = this.#bucket.entries(prefix, { after, signal });
      after = undefined;
      for await (const { key } of entries) {
        after = keyAfterLog(key);
        if (after !== undefined) break;
        yield key;
      }
    } while (after !== undefined);
  }

  async #manifest(path: string, signal: AbortSignal): Promise<OpenedManifest> {
    const text = await this.#readText(folderOf(path) + MANIFEST, signal);
    if (text === undefined) throw new BadBackup(`there is no backup at ${path}: it has no ${MANIFEST}`);
    return openManifest(text, this.#key, `the backup at ${path}`);
  }

  async #deleteInOrder(folder: string, names: string[]): Promise<void> {
    for (const name of names) await this.#bucket.delete(folder + name);
  }

  async #readText(key: string, signal: AbortSignal): Promise<string | undefined> {
    const content = await this.#bucket.read(key, signal);
    if (content === undefined) return undefined;
    const bytes = await readAtMost(MAX_MANIFEST_BYTES, content);
    if (bytes === undefined) throw new BadBackup(`${key} is too large for a manifest`);
    // Unlike toString, this drops a byte order mark.
    return new TextDecoder().decode(bytes);
  }

  /** Throws `BadBackup` unless every file is as the manifest says. */
  async #checkFiles(path: string, manifest: OpenedManifest, signal: AbortSignal): Promise<void> {
    await this.#resources(path, manifest, signal);
    const { facts, storedSha256 } = manifest;
    if (storedSha256 === undefined) {
      for await (const _ of this.#snapshot(path, manifest, signal));
      return;
    }
    // The snapshot was checked while it was compressed, so a file with the same hash needs no unpacking.
    const [name, stored] = [snapshotNameIn(manifest), new FileHash()];
    for await (const chunk of this.#file(path, name, signal)) stored.update(chunk);
    const { sizeBytes, sha256 } = stored.digest();
    if (sizeBytes !== facts.storedBytes)
      throw damaged(path, `${name} has ${sizeBytes} bytes, not ${facts.storedBytes}`);
    if (sha256 !== storedSha256) throw damaged(path, `${name} has SHA-256 ${sha256}, not ${storedSha256}`);
  }

  async *#snapshot(path: string, manifest: OpenedManifest, signal: AbortSignal): Bytes {
    const { facts, storedSha256, secrets } = manifest;
    const [name, plain] = [snapshotNameIn(manifest), new SnapshotHash()];
    const refuse = (why: string): BadBackup => damaged(path, `${name} ${why}`);
    const file = this.#file(path, name, signal);
    if (storedSha256 === undefined) yield* hashed(secrets ? decrypt(file, secrets.passphrase) : file, plain);
    else yield* hashed(unpack(file, secrets?.passphrase, damaged(path, name).message), plain);
    const { sizeBytes, sha256, whole } = plain.digest();
    if (sizeBytes !== facts.sizeBytes) throw refuse(`holds a snapshot of ${sizeBytes} bytes, not ${facts.sizeBytes}`);
    if (sha256 !== facts.sha256) throw refuse(`holds a snapshot with SHA-256 ${sha256}, not ${facts.sha256}`);
    if (!whole) throw refuse("does not end with etcd's own checksum");
  }

  async #resources(path: string, manifest: OpenedManifest, signal: AbortSignal): Promise<Buffer | undefined> {
    const { resourcesSha256, secrets } = manifest;
    if (resourcesSha256 === undefined || !secrets) return undefined;
    const file = this.#file(path, RESOURCES, signal);
    const content = unpack(file, secrets.resourcesPassphrase, damaged(path, RESOURCES).message);
    const json = await readAtMost(MAX_RESOURCES_BYTES, content);
    if (json && hash('sha256', json) === resourcesSha256) return json;
    throw damaged(path, `${RESOURCES} does not hold what the manifest says`);
  }

  async *#file(path: string, name: string, signal: AbortSignal): Bytes {
    const content = await this.#bucket.read(folderOf(path) + name, signal);
    if (content === undefined) throw damaged(path, `${name} is missing`);
    yield* content;
  }
}

const damaged = (path: string, why: string): BadBackup => new BadBackup(`the backup at ${path} is damaged: ${why}`);

/** Returns `undefined` if there is more. */
async function readAtMost(limit: number, content: Bytes): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of content) {
    size += chunk.length;
    if (size > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Passes the snapshot through, and throws at its end if it is incomplete, so that its upload is never completed. */
async function* requireComplete(snapshot: Bytes, plain: SnapshotHash, onStart: () => Promise<void>): Bytes {
  let started: Promise<void> | undefined;
  for await (const chunk of snapshot) {
    await (started ??= onStart());
    plain.update(chunk);
    yield chunk;
  }
  const { whole, sizeBytes } = plain.digest();
  if (!whole) throw new Error(`the snapshot ended after ${sizeBytes} bytes without etcd's own checksum`);
}

/** An empty path would be the whole bucket, and servers resolve dots in their own ways. */
const isPath = (path: string): boolean => !path.split('/').some((segment) => /^\.{0,2}$/.test(segment));

function folderOf(path: string): string {
  const trimmed = path.replace(/\/$/, '');
  if (!isPath(trimmed)) throw new UserError(`${JSON.stringify(path)} is not the path of a folder in a bucket`);
  return `${trimmed}/`;
}
