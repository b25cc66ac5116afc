import { createHmac, hash, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { BadBackup, UnopenableBackup, type Parts, type VerifiedBackup } from './api.ts';
import { deriveSecrets, HEADER_BYTES, type BackupSecrets } from './encryption.ts';

/** `manifest.json` is a stored format: see docs/reference/backup-format.md. */

export const FORMAT_VERSION = 2;

const hex256 = z.string().regex(/^[0-9a-f]{64}$/);
const count = z.int().min(0);
const Versioned = z.looseObject({ formatVersion: z.int().min(1) });
const Seal = z.object({
  encryption: z.object({ salt: hex256, keyCheck: hex256, mac: hex256 }).optional(),
  checksum: hex256.optional(),
});
// Its `mac` covers the values in this order.
const Format1 = z.object({
  formatVersion: z.literal(1),
  cluster: z.string(),
  clusterId: z.string(),
  memberId: z.string(),
  etcdVersion: z.string(),
  revision: count,
  takenAt: z.string(),
  sizeBytes: count,
  sha256: hex256,
});
const Format2 = Format1.extend({
  formatVersion: z.literal(2),
  kubernetesVersion: z.string().optional(),
  etcdMode: z.enum(['stacked', 'external']).optional(),
  maxRevision: count.optional(),
  maxTime: z.string().optional(),
  storedBytes: count,
  storedSha256: hex256,
  partBytes: count.optional(),
  compressedParts: z.array(count).optional(),
  resourcesSha256: hex256.optional(),
});
const Fields = z.discriminatedUnion('formatVersion', [Format1, Format2]);
type Fields = z.infer<typeof Fields>;

export interface OpenedManifest {
  facts: VerifiedBackup;
  /** The hash of the snapshot's file. Format 1 has none, and its snapshot is not compressed. */
  storedSha256?: string;
  parts?: Parts;
  /** The hash of the keys and objects once they are decrypted and decompressed. */
  resourcesSha256?: string;
  /** Only if the backup is encrypted. */
  secrets?: BackupSecrets;
}

export type NewManifest = Omit<z.infer<typeof Format2>, 'formatVersion'>;

export function renderManifest(backup: NewManifest, key: Buffer | undefined, salt: string): string {
  const fields = Format2.parse({ ...backup, formatVersion: FORMAT_VERSION });
  const secrets = key && deriveSecrets(key, salt);
  const seal = secrets
    ? { encryption: { salt, keyCheck: secrets.keyCheck, mac: macOf(sortedJson(fields), secrets) } }
    : { checksum: hash('sha256', sortedJson(fields)) };
  return `${JSON.stringify({ ...fields, ...seal }, undefined, 2)}\n`;
}

/** Parses and authenticates a manifest. `backup` is how errors refer to the backup. */
export function openManifest(text: string, key: Buffer | undefined, backup: string): OpenedManifest {
  const { fields, sealed, encryption, checksum } = parse(text, backup);
  const changed = (): BadBackup => new BadBackup(`the manifest of ${backup} was changed after it was written`);
  if (encryption === undefined) {
    // Otherwise anyone who can write to the bucket could replace an encrypted backup with their own data.
    if (key !== undefined)
      throw new UnopenableBackup(`${backup} is not encrypted, but its storage has an encryption key`);
    if (fields.formatVersion > 1 && checksum !== hash('sha256', sealed)) throw changed();
    return opened(fields, undefined);
  }
  if (key === undefined) throw new UnopenableBackup(`${backup} is encrypted, but its storage has no encryption key`);
  const secrets = deriveSecrets(key, encryption.salt);
  if (!same(secrets.keyCheck, encryption.keyCheck))
    throw new UnopenableBackup(`${backup} was encrypted with another key`);
  if (!same(macOf(sealed, secrets), encryption.mac)) throw changed();
  return opened(fields, secrets);
}

function opened(fields: Fields, secrets: BackupSecrets | undefined): OpenedManifest {
  if (fields.formatVersion === 1) {
    const { formatVersion: _, ...facts } = fields;
    const storedBytes = facts.sizeBytes + (secrets ? HEADER_BYTES : 0);
    return { facts: { ...facts, storedBytes, hasKeys: false }, secrets };
  }
  const { formatVersion: _, storedSha256, partBytes, compressedParts, resourcesSha256, ...facts } = fields;
  const parts = partBytes && compressedParts ? { partBytes, compressedParts } : undefined;
  const hasKeys = secrets !== undefined && resourcesSha256 !== undefined;
  return { facts: { ...facts, hasKeys }, storedSha256, parts, resourcesSha256, secrets };
}

/** `sealed` is the text that the `mac` or the `checksum` is computed from. */
function parse(text: string, backup: string): z.infer<typeof Seal> & { fields: Fields; sealed: string } {
  const unreadable = (why: string): BadBackup => new BadBackup(`the manifest of ${backup} ${why}`);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw unreadable('is not JSON');
  }
  const read = <T>(schema: z.ZodType<T>): T => {
    const { data, error } = schema.safeParse(json);
    if (data === undefined) throw unreadable(`has no valid ${error?.issues[0]?.path.join('.') || 'formatVersion'}`);
    return data;
  };
  const { encryption: _encryption, checksum: _checksum, ...all } = read(Versioned);
  const version = all.formatVersion;
  if (version > FORMAT_VERSION) {
    throw new UnopenableBackup(
      `${backup} has format ${version}, and this Quorate reads up to ${FORMAT_VERSION}: upgrade it`,
    );
  }
  const fields = read(Fields);
  // In format 2 the seal also covers unknown fields, so a later release can add some without a new format.
  return { ...read(Seal), fields, sealed: version === 1 ? JSON.stringify(Object.values(fields)) : sortedJson(all) };
}

function sortedJson(fields: object): string {
  return JSON.stringify(Object.fromEntries(Object.entries(fields).toSorted(([a], [b]) => (a < b ? -1 : 1))));
}

function macOf(text: string, { manifestKey }: BackupSecrets): string {
  return createHmac('sha256', manifestKey).update(text).digest('hex');
}

function same(a: string, b: string): boolean {
  return timingSafeEqual(Buffer.from(a), Buffer.from(b));
}
