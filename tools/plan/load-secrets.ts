import { secretName, type SecretPurpose } from '../../lib/api/names.ts';
import type { Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { isForwarderFile } from '../../lib/kubeadm/etcd-forwarder.ts';
import { createCa } from '../../lib/pki/certificates.ts';
import { secretData, tlsData } from '../../functions/features/secrets/effects/content.ts';
import { observe } from '../../functions/observe/observe.ts';
import { ownerOf, type Scope } from '../../functions/model/world.ts';
import { RecordStore } from '../../functions/effects/record-store.ts';
import { find, store } from '../model/objects.ts';
import { modelClients } from '../model/clients.ts';
import type { State } from '../model/state.ts';
import { storeSecret } from '../../functions/features/secrets/effects/store.ts';
import { isEtcdMachine, type Live } from './live.ts';
import { loadRotation } from './load-rotations.ts';
import { hasServed, isStacked, recordedClusterId } from './load-servers.ts';

/** A plan reads no Secret. The model gets its own in the place of those that a running cluster must have. */

export async function loadSecrets(state: State, live: Live): Promise<void> {
  const { machines, etcdCluster, controlPlane } = live;
  if (etcdCluster && (machines.some(isEtcdMachine) || recordedClusterId(live))) {
    await issue(state, live, 'etcd', ['managed-etcd', 'etcd', 'apiserver-etcd-client']);
  }
  if (controlPlane && (!machines.every(isEtcdMachine) || hasServed(live))) {
    const own: SecretPurpose[] = isStacked(live) ? ['etcd'] : [];
    await issue(state, live, 'controlPlane', ['ca', 'sa', 'proxy', 'kubeconfig', ...own]);
  }
}

async function issue(state: State, live: Live, scope: Scope, purposes: SecretPurpose[]): Promise<void> {
  const clients = modelClients(state);
  for (const purpose of purposes) {
    const seen = await observe(clients, live.key);
    const owner = seen && ownerOf(seen.world, scope);
    if (!owner) return;
    const record = new RecordStore(clients.kube, seen.world);
    await storeSecret({ ...seen, clients, scope, owner, record }, purpose, await secretData(purpose, seen));
    await loadRotation(state, live, seen.world, purpose);
  }
}

/** Makes up the Secrets that a person supplies for unmanaged etcd, and returns their names. */
export async function supplyEtcdSecrets(state: State, { key }: Live): Promise<string[]> {
  const data = tlsData(await createCa('etcd-ca'));
  const names = [secretName(key.name, 'etcd'), secretName(key.name, 'apiserver-etcd-client')];
  for (const name of names) supply(state, name, data);
  return names;
}

// It stands for any value that was not read, so it has the form of the only one that is parsed: Google's key file.
const FILLER = JSON.stringify({ type: 'service_account', client_email: 'placeholder', private_key: 'PRIVATE KEY' });
const REFERENCES = new Map([
  ['credentialsSecretRef', ['accessKeyID', 'secretAccessKey', 'accountKey', 'serviceAccountKey']],
  ['encryptionSecretRef', ['key']],
  ['secret', []],
]);

/** Makes up the Secrets that files, users and backups refer to anywhere in `spec`, and returns their names. */
export function supplyReferredSecrets(state: State, spec: unknown): string[] {
  if (typeof spec !== 'object' || spec === null) return [];
  // Quorate writes the forwarders' Secret itself.
  if ('path' in spec && isForwarderFile({ path: String(spec.path) })) return [];
  return Object.entries(spec).flatMap(([field, value]: [string, { name?: string; key?: string } | undefined]) => {
    const keys = REFERENCES.get(field);
    if (!keys || value?.name === undefined) return supplyReferredSecrets(state, value);
    supply(state, value.name, Object.fromEntries([...keys, value.key ?? 'key'].map((key) => [key, FILLER])));
    return value.name;
  });
}

function supply(state: State, name: string, stringData: Record<string, string>): void {
  const { apiVersion, kind } = SECRETS;
  store<Secret>(state, { apiVersion, kind, metadata: { name }, ...find(state, SECRETS, name), stringData });
}
