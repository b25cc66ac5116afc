import { z } from 'zod';
import { objectName, text } from './fields.ts';

/** The fields that say where backups are stored. */

export const STORAGE_KINDS = ['s3', 'azure', 'gcs'] as const;
export type StorageKind = (typeof STORAGE_KINDS)[number];

/** The messages of the rules below, which the webhook repeats. */
export const STORAGE_MESSAGES = {
  oneKind: 'must have exactly one of s3, azure and gcs.',
  oneLogin: 'must have either credentialsSecretRef or useCloudIdentity: true.',
};

// A storage appears in several kinds, so its rules are part of its schema.
const celRule = (rule: string, message: string): Record<string, unknown> => ({
  'x-kubernetes-validations': [{ rule, message }],
});
const ONE_KIND = celRule('[has(self.s3), has(self.azure), has(self.gcs)].exists_one(x, x)', STORAGE_MESSAGES.oneKind);
const ONE_LOGIN = celRule(
  'has(self.credentialsSecretRef) != (has(self.useCloudIdentity) && self.useCloudIdentity)',
  STORAGE_MESSAGES.oneLogin,
);

const secretRef = (meaning: string): z.ZodOptional<z.ZodObject<{ name: z.ZodString }>> =>
  z
    .object({ name: objectName().describe('Name of the Secret, in this namespace.') })
    .describe(meaning)
    .optional();

const origin = text(512).regex(/^https?:\/\/[^\s/?#@]+\/?$/);

const prefix = text(512)
  .regex(/^[\w.-]+(\/[\w.-]+)*\/?$/)
  .optional()
  .describe('A folder. Backups go below `<prefix>/<namespace>/<cluster>/`.');

const useCloudIdentity = z
  .boolean()
  .optional()
  .describe(
    "Whether to use the cloud identity of Quorate's workers in place of a Secret. Quorate's administrator has to allow this storage for this namespace.",
  );

export const S3Storage = z
  .object({
    endpoint: origin
      .optional()
      .describe('URL of the server, which gets path-style requests. The default is Amazon S3.'),
    region: text(63).optional().describe("The bucket's region. The default is `us-east-1`."),
    bucket: text(63)
      .regex(/^[a-z0-9][-a-z0-9.]*[a-z0-9]$/)
      .describe('The name of an existing bucket.'),
    prefix,
    kmsKeyID: text(2048)
      .regex(/^[\w:/.-]+$/)
      .optional()
      .describe(
        "The ID, ARN or alias of a KMS key with which the server encrypts. The default is the bucket's setting.",
      ),
    credentialsSecretRef: secretRef(
      "A Secret with `accessKeyID` and `secretAccessKey`, and if needed `sessionToken` and the server's `ca.crt`.",
    ),
    useCloudIdentity,
  })
  .meta(ONE_LOGIN);
export type S3Storage = z.infer<typeof S3Storage>;

export const AzureStorage = z
  .object({
    endpoint: text(512)
      .regex(/^https?:\/\/[^\s/?#@]+(\/[a-z0-9]+)?\/?$/)
      .optional()
      .describe("URL of the account's Blob service. The default is `https://<account>.blob.core.windows.net`."),
    account: text(24)
      .regex(/^[a-z0-9]+$/)
      .describe('The name of the storage account.'),
    container: text(63)
      .regex(/^[a-z0-9][-a-z0-9]*[a-z0-9]$/)
      .describe('The name of an existing container.'),
    prefix,
    encryptionScope: text(63)
      .regex(/^[A-Za-z0-9][-A-Za-z0-9]*$/)
      .optional()
      .describe("The encryption scope with whose key the server encrypts. The default is the container's setting."),
    credentialsSecretRef: secretRef("A Secret with `accountKey`, and if needed the server's `ca.crt`."),
    useCloudIdentity,
  })
  .meta(ONE_LOGIN);
export type AzureStorage = z.infer<typeof AzureStorage>;

export const GcsStorage = z
  .object({
    endpoint: origin.optional().describe('URL of the server. The default is `https://storage.googleapis.com`.'),
    bucket: text(222)
      .regex(/^[a-z0-9][-a-z0-9_.]*[a-z0-9]$/)
      .describe('The name of an existing bucket.'),
    prefix,
    kmsKeyName: text(512)
      .regex(/^projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+$/)
      .optional()
      .describe(
        "The Cloud KMS key with which the server encrypts, as `projects/…/locations/…/keyRings/…/cryptoKeys/…`. The default is the bucket's setting.",
      ),
    credentialsSecretRef: secretRef(
      "A Secret with a service account's key file in `serviceAccountKey`, and if needed the server's `ca.crt`.",
    ),
    useCloudIdentity,
  })
  .meta(ONE_LOGIN);
export type GcsStorage = z.infer<typeof GcsStorage>;

export const BackupStorage = z
  .object({
    s3: S3Storage.describe('S3-compatible storage. Set exactly one of `s3`, `azure` and `gcs`.').optional(),
    azure: AzureStorage.describe('Azure Blob Storage.').optional(),
    gcs: GcsStorage.describe('Google Cloud Storage.').optional(),
    encryptionSecretRef: secretRef(
      'A Secret whose `key`, of at least 32 bytes, encrypts the backups. To change the key, name another Secret and keep this one.',
    ),
    encryption: z
      .enum(['None'])
      .optional()
      .describe(
        "`None` stores backups unencrypted, with all of the cluster's Secrets readable in them. A backup policy needs either this or `encryptionSecretRef`.",
      ),
  })
  .meta(ONE_KIND);
export type BackupStorage = z.infer<typeof BackupStorage>;

/** The rule above that a storage breaks, if any. `kind` is the field that the message is about. */
export function storageProblem(storage: BackupStorage): { kind?: StorageKind; message: string } | undefined {
  const [kind, ...others] = STORAGE_KINDS.filter((each) => storage[each]);
  if (kind === undefined || others.length > 0) return { message: STORAGE_MESSAGES.oneKind };
  const hasOneLogin = Boolean(storage[kind]?.credentialsSecretRef) !== Boolean(storage[kind]?.useCloudIdentity);
  return hasOneLogin ? undefined : { kind, message: STORAGE_MESSAGES.oneLogin };
}
