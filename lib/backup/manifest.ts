import { createHmac, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { BadBackup, type VerifiedBackup } from './api.ts';
import { deriveSecrets } from './encryption.ts';

/** `manifest.json` is a stored format: see docs/reference/backup-format.md. */

export const FORMAT_VERSION = 1;

const hex256 = z.string().regex(/^[0-9a-f]{64}$/);
const Versioned = z.object({ formatVersion: z.int().min(1) });
const Facts = z.object({
  cluster: z.string(),
  clusterId: z.string(),
  memberId: z.string(),
  etcdVersion: z.string(),
  revision: z.int().min(0),
  takenAt: z.string(),
  sizeBytes: z.int().min(0),
  sha256: hex256,
});
const Manifest = Facts.extend({ encryption: z.object({ salt: hex256, keyCheck: hex256, mac: hex256 }).optional() });

export interface OpenedManifest {
  facts: VerifiedBackup;
  /** Only if the snapshot is encrypted. */
  passphrase?: string;
}

export function renderManifest(backup: VerifiedBackup, key: Buffer | undefined, salt: string): string {
  const facts = Facts.parse(backup);
  const secrets = key && deriveSecrets(key, salt);
  const encryption = secrets && { salt, keyCheck: secrets.keyCheck, mac: macOf(facts, secrets.manifestKey) };
  return `${JSON.stringify({ formatVersion: FORMAT_VERSION, ...facts, encryption }, undefined, 2)}\n`;
}

/** Parses and authenticates a manifest. `backup` is how errors refer to the backup. */
export function openManifest(text: string, key: Buffer | undefined, backup: string): OpenedManifest {
  const { encryption, ...facts } = parse(text, backup);
  if (encryption === undefined) {
    // Otherwise anyone who can write to the bucket could replace an encrypted backup with their own data.
    if (key !== undefined) throw new BadBackup(`${backup} is not encrypted, but its storage has an encryption key`);
    return { facts };
  }
  if (key === undefined) throw new BadBackup(`${backup} is encrypted, but its storage has no encryption key`);
  const { keyCheck, manifestKey, passphrase } = deriveSecrets(key, encryption.salt);
  if (!same(keyCheck, encryption.keyCheck)) throw new BadBackup(`${backup} was encrypted with another key`);
  if (!same(macOf(facts, manifestKey), encryption.mac)) {
    throw new BadBackup(`the manifest of ${backup} was changed after it was written`);
  }
  return { facts, passphrase };
}

function parse(text: string, backup: string): z.infer<typeof Manifest> {
  const unreadable = (why: string): BadBackup => new BadBackup(`the manifest of ${backup} ${why}`);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw unreadable('is not JSON');
  }
  const version = Versioned.safeParse(json).data?.formatVersion;
  if (version === undefined) throw unreadable('has no valid formatVersion');
  if (version > FORMAT_VERSION) {
    throw new BadBackup(`${backup} has format ${version}, and this Quorate reads up to ${FORMAT_VERSION}: upgrade it`);
  }
  const { data, error } = Manifest.safeParse(json);
  if (data === undefined) throw unreadable(`has no valid ${error.issues[0]?.path.join('.')}`);
  return data;
}

function macOf(facts: VerifiedBackup, manifestKey: string): string {
  const { cluster, clusterId, memberId, etcdVersion, revision, takenAt, sizeBytes, sha256 } = facts;
  const fields = [FORMAT_VERSION, cluster, clusterId, memberId, etcdVersion, revision, takenAt, sizeBytes, sha256];
  return createHmac('sha256', manifestKey).update(JSON.stringify(fields)).digest('hex');
}

function same(a: string, b: string): boolean {
  return timingSafeEqual(Buffer.from(a), Buffer.from(b));
}
