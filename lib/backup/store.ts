import { UserError } from '../process/errors.ts';
import {
  BadBackup,
  type BackupStore,
  type Download,
  type SnapshotMetadata,
  type StorageAccess,
  type VerifiedBackup,
} from './api.ts';
import { Bucket } from './bucket.ts';
import { SnapshotHash } from './digest.ts';
import { decrypt, deriveSecrets, encrypt, newSalt } from './encryption.ts';
import { openManifest, renderManifest, type OpenedManifest } from './manifest.ts';

const MANIFEST = 'manifest.json';
const CHECK = '.quorate-check';
const MAX_MANIFEST_BYTES = 65_536;
const MANIFEST_TIMEOUT_MS = 60_000;

const snapshotName = (passphrase?: string): string => (passphrase === undefined ? 'snapshot.db' : 'snapshot.db.enc');

export function openStore(access: StorageAccess): BackupStore {
  return new S3Store(access);
}

class S3Store implements BackupStore {
  readonly #bucket: Bucket;
  readonly #key: Buffer | undefined;
  readonly #caCert: string | undefined;

  constructor(access: StorageAccess) {
    this.#bucket = new Bucket(access);
    this.#key = access.encryptionKey;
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
    snapshot: AsyncIterable<Uint8Array>,
    metadata: SnapshotMetadata,
    signal: AbortSignal,
  ): Promise<VerifiedBackup> {
    const folder = folderOf(path);
    const salt = newSalt();
    const passphrase = this.#key && deriveSecrets(this.#key, salt).passphrase;
    const [snapshotKey, manifestKey] = [folder + snapshotName(passphrase), folder + MANIFEST];
    if ((await this.#readText(manifestKey, signal)) !== undefined) throw new Error(`${path} holds a backup already`);
    try {
      const hash = new SnapshotHash();
      const plain = requireComplete(snapshot, hash);
      await this.#bucket.write(snapshotKey, passphrase === undefined ? plain : encrypt(plain, passphrase), signal);
      const { sizeBytes, sha256 } = hash.digest();
      const facts = { ...metadata, sizeBytes, sha256 };
      const problem = await this.#snapshotProblem(folder, { facts, passphrase }, signal);
      if (problem !== undefined) throw new Error(`the storage did not keep what it was sent: ${problem}`);
      await this.#bucket.write(manifestKey, renderManifest(facts, this.#key, salt), signal);
      return (await this.#manifest(path, signal)).facts;
    } catch (error) {
      // Report the original error, not one from cleaning up. If the cleanup fails, what remains either has no manifest
      // or has a verified snapshot.
      await this.#bucket
        .delete(manifestKey)
        .then(() => this.#bucket.delete(snapshotKey))
        .catch(() => {});
      throw error;
    }
  }

  async verify(path: string, signal: AbortSignal): Promise<VerifiedBackup> {
    const manifest = await this.#manifest(path, signal);
    const problem = await this.#snapshotProblem(folderOf(path), manifest, signal);
    if (problem !== undefined) throw new BadBackup(`the backup at ${path} is damaged: ${problem}`);
    return manifest.facts;
  }

  async download(path: string, validForSeconds: number): Promise<Download> {
    const { facts, passphrase } = await this.#manifest(path, AbortSignal.timeout(MANIFEST_TIMEOUT_MS));
    const url = await this.#bucket.presign(folderOf(path) + snapshotName(passphrase), validForSeconds);
    return { url, caCert: this.#caCert, sha256: facts.sha256, passphrase };
  }

  async remove(path: string, except?: string): Promise<void> {
    const [folder, kept] = [folderOf(path), except === undefined ? undefined : folderOf(except)];
    const shouldRemove = (key: string): boolean =>
      key.startsWith(folder) && !(kept !== undefined && key.startsWith(kept));
    // Keys are sorted, so a manifest is deleted before its snapshot, and a half-removed backup never looks valid.
    for (const key of (await this.#bucket.list(folder)).filter(shouldRemove)) await this.#bucket.delete(key);
    await this.#bucket.abortUploads(shouldRemove);
  }

  async #manifest(path: string, signal: AbortSignal): Promise<OpenedManifest> {
    const text = await this.#readText(folderOf(path) + MANIFEST, signal);
    if (text === undefined) throw new BadBackup(`there is no backup at ${path}: it has no ${MANIFEST}`);
    return openManifest(text, this.#key, `the backup at ${path}`);
  }

  async #readText(key: string, signal: AbortSignal): Promise<string | undefined> {
    const content = await this.#bucket.read(key, signal);
    if (content === undefined) return undefined;
    let bytes = Buffer.alloc(0);
    for await (const chunk of content) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > MAX_MANIFEST_BYTES) throw new BadBackup(`${key} is too large for a manifest`);
    }
    // Unlike toString, this drops a byte order mark.
    return new TextDecoder().decode(bytes);
  }

  async #snapshotProblem(
    folder: string,
    { facts, passphrase }: OpenedManifest,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const name = snapshotName(passphrase);
    const stored = await this.#bucket.read(folder + name, signal);
    if (stored === undefined) return `${name} is missing`;
    const hash = new SnapshotHash();
    for await (const chunk of passphrase === undefined ? stored : decrypt(stored, passphrase)) hash.update(chunk);
    const { sizeBytes, sha256, whole } = hash.digest();
    if (sizeBytes !== facts.sizeBytes) return `${name} holds a snapshot of ${sizeBytes} bytes, not ${facts.sizeBytes}`;
    if (sha256 !== facts.sha256) return `${name} holds a snapshot with SHA-256 ${sha256}, not ${facts.sha256}`;
    return whole ? undefined : `${name} does not end with etcd's own checksum`;
  }
}

/** Passes the snapshot through, and throws at its end if it is incomplete, so that its upload is never completed. */
async function* requireComplete(snapshot: AsyncIterable<Uint8Array>, hash: SnapshotHash): AsyncIterable<Uint8Array> {
  for await (const chunk of snapshot) {
    hash.update(chunk);
    yield chunk;
  }
  const { whole, sizeBytes } = hash.digest();
  if (!whole) throw new Error(`the snapshot ended after ${sizeBytes} bytes without etcd's own checksum`);
}

/** An empty path would be the whole bucket, and servers resolve dots in their own ways. */
function folderOf(path: string): string {
  const segments = path.replace(/\/$/, '').split('/');
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
    throw new UserError(`${JSON.stringify(path)} is not the path of a folder in a bucket`);
  }
  return `${segments.join('/')}/`;
}
