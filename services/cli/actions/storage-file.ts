import { readStorageAccess } from '../../../functions/effects/storage.ts';
import { BackupStorage } from '../../../lib/api/maintenance.ts';
import { locationOf } from '../../../lib/api/storage-location.ts';
import type { BackupStore, StorageAccess } from '../../../lib/backup/api.ts';
import { openStore } from '../../../lib/backup/store.ts';
import type { KubeApi } from '../../../lib/kube/api.ts';
import { withEncodedData, type Secret } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { parseDocuments } from '../../../lib/manifests/documents.ts';
import { readSource, sourceName } from '../../../lib/manifests/source.ts';
import { isMapping, valueAt, type Mapping } from '../../../lib/manifests/values.ts';
import { UserError } from '../../../lib/process/errors.ts';

/** `--storage` is how a command reaches backups without a management cluster. */

export interface GivenStorage {
  storage: BackupStorage;
  /** The Secrets that the storage names, with their content. */
  secrets: Secret[];
  access: StorageAccess;
  store: BackupStore;
}

/** Where Quorate's kinds have a storage. */
const STORAGE_FIELDS = [
  'spec.backup.storage',
  'spec.stackedEtcd.backup.storage',
  'spec.etcdClusterTemplate.spec.backup.storage',
  'spec.stored.storage',
];

export interface StorageOptions {
  storage: string[];
  useMyIdentity?: boolean;
}

/** The files hold one storage, by itself or in an object's spec, and the Secrets that it names. */
export async function openStorageFiles({ storage: files, useMyIdentity }: StorageOptions): Promise<GivenStorage> {
  const documents: Mapping[] = [];
  for (const file of files) {
    const parsed = parseDocuments(await readSource(file), sourceName(file), { needsKind: false });
    documents.push(...parsed.map(({ object }) => object).filter(isMapping));
  }
  const where = files.map(sourceName).join(', ');
  const storage = onlyStorageIn(documents, where);
  const secrets: Secret[] = [];
  const get = async (_: unknown, { name }: { name: string }): Promise<Secret> => {
    const found = documents.findLast((it) => it['kind'] === SECRETS.kind && valueAt(it, ['metadata', 'name']) === name);
    if (!found) throw new UserError(`The storage names the Secret ${name}, which is not in ${where}. Add it there.`);
    const { type, data } = withEncodedData(found as Mapping & Secret);
    const secret = { apiVersion: SECRETS.apiVersion, kind: SECRETS.kind, metadata: { name }, type, data };
    if (secrets.every(({ metadata }) => metadata.name !== name)) secrets.push(secret);
    return secret;
  };
  const access = await readStorageAccess(
    { get } as Pick<KubeApi, 'get'>,
    '',
    storage,
    useMyIdentity ? 'own' : undefined,
  );
  return { storage, secrets, access, store: openStore(access) };
}

function onlyStorageIn(documents: Mapping[], where: string): BackupStorage {
  const written = documents.flatMap((document) =>
    'kind' in document
      ? STORAGE_FIELDS.map((field) => valueAt(document, field.split('.'))).filter(isMapping)
      : document,
  );
  const storages = written.map((each) => {
    const { data, error } = BackupStorage.strict().safeParse(each);
    if (data) return data;
    const problems = error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
    throw new UserError(`The storage in ${where} is not valid. ${problems.join('. ')}.`);
  });
  const [storage, other] = new Map(storages.map((each) => [JSON.stringify(each), each])).values();
  if (!storage) throw new UserError(`There is no storage in ${where}. Add what spec.backup.storage had.`);
  if (other) throw new UserError(`There are several storages in ${where}. Give one.`);
  // With neither field, the caller may believe that a key was used to authenticate the backups.
  if (!storage.encryptionSecretRef === !storage.encryption)
    throw new UserError(`The storage in ${where} needs either encryptionSecretRef or encryption: None.`);
  return storage;
}

export function describeStorage(storage: BackupStorage): string {
  const { bucket, prefix } = locationOf(storage);
  return prefix === '' ? `the bucket ${bucket}` : `the folder ${prefix} of the bucket ${bucket}`;
}
