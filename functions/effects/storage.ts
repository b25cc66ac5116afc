import { z } from 'zod';
import { locationOf } from '../../lib/api/storage-location.ts';
import {
  storageProblem,
  type AzureStorage,
  type BackupStorage,
  type GcsStorage,
  type S3Storage,
} from '../../lib/api/storage.ts';
import type { ServiceAccountKey } from '../../lib/backup/access.ts';
import type { BackupStore, StorageAccess } from '../../lib/backup/api.ts';
import { grantedFolder, type IdentityUse } from '../../lib/backup/identity-grants.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { UserError } from '../../lib/process/errors.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { publicPem } from '../../lib/pki/pem.ts';
import type { Clients } from '../clients.ts';

/** Opens a storage with the content of the Secrets that it names. */
export async function openStorage(clients: Clients, namespace: string, storage: BackupStorage): Promise<BackupStore> {
  return clients.storage(await readStorageAccess(clients.kube, namespace, storage, clients.identityGrants ?? []));
}

export async function readStorageAccess(
  kube: Pick<KubeApi, 'get'>,
  namespace: string,
  storage: BackupStorage,
  identity?: IdentityUse,
): Promise<StorageAccess> {
  const chosen = oneStorage(storage);
  const read = async (name: string): Promise<Secret> => {
    const secret = await kube.get(SECRETS, { namespace, name });
    if (!secret) throw new UserError(`The Secret ${name} does not exist in namespace ${namespace}.`);
    return secret;
  };
  const { credentialsSecret } = locationOf(storage);
  const access =
    credentialsSecret === undefined
      ? withIdentity(chosen, namespace, identity)
      : withKeys(chosen, await read(credentialsSecret));
  const encryption = storage.encryptionSecretRef && (await read(storage.encryptionSecretRef.name));
  return { ...access, encryptionKey: encryption && required(encryption, 'key') };
}

type OneStorage = { s3: S3Storage } | { azure: AzureStorage } | { gcs: GcsStorage };

/** The CRDs check this too, but a storage may also come from a file. */
function oneStorage(storage: BackupStorage): OneStorage {
  const problem = storageProblem(storage);
  if (problem) throw new UserError(`The storage${problem.kind ? `'s ${problem.kind}` : ''} ${problem.message}`);
  const { kind } = locationOf(storage);
  return { [kind]: storage[kind] } as OneStorage;
}

function withIdentity(storage: OneStorage, namespace: string, identity: IdentityUse | undefined): StorageAccess {
  if (identity === undefined)
    throw new UserError(
      'The storage uses a cloud identity. To open it with your own, check its endpoint and add --use-my-identity.',
    );
  const onlyBelow = identity === 'own' ? undefined : grantedFolder(identity, namespace, storage);
  return { ...storage, cloudIdentity: true, onlyBelow };
}

function withKeys(storage: OneStorage, secret: Secret): StorageAccess {
  // `kubectl create secret --from-file` keeps a file's last line break.
  const text = (key: string): string => required(secret, key).toString().trim();
  const caText = secretText(secret, 'ca.crt')?.trim();
  const caCert = caText ? publicPem(caText) : undefined;
  if (caCert === '')
    throw new UserError(`The ca.crt of the Secret ${secret.metadata.name} is not a certificate in PEM.`);
  if ('azure' in storage) return { ...storage, caCert, accountKey: text('accountKey') };
  if ('gcs' in storage)
    return { ...storage, caCert, serviceAccount: serviceAccountIn(text('serviceAccountKey'), secret) };
  const sessionToken = secretText(secret, 'sessionToken')?.trim();
  return {
    ...storage,
    caCert,
    accessKeyId: text('accessKeyID'),
    secretAccessKey: text('secretAccessKey'),
    sessionToken,
  };
}

const KeyFile = z.object({
  type: z.literal('service_account'),
  client_email: z.string().min(1),
  private_key: z.string().includes('PRIVATE KEY'),
  token_uri: z.string().optional(),
});

function serviceAccountIn(json: string, { metadata }: Secret): ServiceAccountKey {
  try {
    const { client_email: email, private_key: privateKey, token_uri: tokenUrl } = KeyFile.parse(JSON.parse(json));
    return { email, privateKey, tokenUrl };
  } catch {
    // The parser's message would quote the key.
    throw new UserError(
      `The serviceAccountKey of the Secret ${metadata.name} is not a key file in JSON of the type service_account.`,
    );
  }
}

function required({ metadata, data }: Secret, key: string): Buffer {
  const encoded = data?.[key];
  if (!encoded) throw new UserError(`The Secret ${metadata.name} lacks the key "${key}".`);
  return Buffer.from(encoded, 'base64');
}

/** The folder of the bucket below which a cluster's backups are. */
export function clusterFolder(storage: BackupStorage, namespace: string, cluster: string): string {
  return [locationOf(storage).prefix, namespace, cluster].filter(Boolean).join('/');
}
