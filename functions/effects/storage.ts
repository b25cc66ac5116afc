import type { BackupStorage } from '../../lib/api/maintenance.ts';
import { locationOf } from '../../lib/api/storage-location.ts';
import type { BackupStore, StorageAccess } from '../../lib/backup/api.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { UserError } from '../../lib/process/errors.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { publicPem } from '../../lib/pki/pem.ts';
import type { Clients } from '../clients.ts';

/** Opens a storage with the content of the Secrets that it names. */
export async function openStorage(clients: Clients, namespace: string, storage: BackupStorage): Promise<BackupStore> {
  return clients.storage(await readStorageAccess(clients.kube, namespace, storage));
}

export async function readStorageAccess(
  kube: Pick<KubeApi, 'get'>,
  namespace: string,
  storage: BackupStorage,
): Promise<StorageAccess> {
  const read = async (name: string): Promise<Secret> => {
    const secret = await kube.get(SECRETS, { namespace, name });
    if (!secret) throw new UserError(`The Secret ${name} does not exist in namespace ${namespace}.`);
    return secret;
  };
  const { credentialsSecretRef, ...s3 } = storage.s3;
  const credentials = await read(credentialsSecretRef.name);
  const encryption = storage.encryptionSecretRef && (await read(storage.encryptionSecretRef.name));
  // `kubectl create secret --from-file` keeps a file's last line break.
  const token = (key: string): string => required(credentials, key).toString().trim();
  const caText = secretText(credentials, 'ca.crt')?.trim();
  const caCert = caText ? publicPem(caText) : undefined;
  if (caCert === '')
    throw new UserError(`The ca.crt of the Secret ${credentials.metadata.name} is not a certificate in PEM.`);
  return {
    s3,
    accessKeyId: token('accessKeyID'),
    secretAccessKey: token('secretAccessKey'),
    sessionToken: secretText(credentials, 'sessionToken')?.trim(),
    caCert,
    encryptionKey: encryption && required(encryption, 'key'),
  };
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
