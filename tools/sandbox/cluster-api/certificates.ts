import type { Cluster } from '../../../lib/api/cluster-api.ts';
import { LABEL, SECRET_TYPE, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { UserError } from '../../../lib/process/errors.ts';
import type { KubeadmMachineInput } from '../../../lib/kubeadm/bootstrap-data.ts';
import { ownerReference, secretText } from '../../../lib/kube/objects.ts';
import { createCa, type KeyPair } from '../../../lib/pki/certificates.ts';
import type { Stores } from '../control/stores.ts';

/** Where a machine's etcd CA comes from. With `own`, its bootstrap data holds no etcd CA. */
export type EtcdTrust = 'external' | 'stacked' | 'own';

export function readCertificates(
  stores: Stores,
  cluster: Cluster,
  etcd: EtcdTrust,
): KubeadmMachineInput['certificates'] {
  const read = (purpose: SecretPurpose, key: string): string => {
    const name = secretName(cluster.metadata.name, purpose);
    const text = secretText(stores.secrets.get(cluster.metadata.namespace, name), key);
    if (!text) throw new UserError(`Secret ${name} does not exist or has no ${key}`);
    return text;
  };
  const pair = (purpose: SecretPurpose): KeyPair => ({ cert: read(purpose, 'tls.crt'), key: read(purpose, 'tls.key') });
  const shared = { ca: pair('ca'), proxy: pair('proxy'), serviceAccount: pair('sa') };
  if (etcd === 'own') return shared;
  const etcdCaCert = read('etcd', 'tls.crt');
  return etcd === 'external'
    ? { ...shared, etcdCaCert, etcdClient: pair('apiserver-etcd-client') }
    : { ...shared, etcdCaCert, etcdCaKey: read('etcd', 'tls.key') };
}

/** Call this only for the first machine of a stacked cluster. Later machines need the CA that is already in use. */
export async function ensureEtcdCa({ secrets }: Stores, cluster: Cluster): Promise<void> {
  const { name: clusterName, namespace } = cluster.metadata;
  const name = secretName(clusterName, 'etcd');
  if (secrets.get(namespace, name)) return;
  const { cert, key } = await createCa('etcd-ca');
  await secrets.create({
    metadata: {
      name,
      namespace,
      labels: { [LABEL.clusterName]: clusterName },
      ownerReferences: [ownerReference(cluster)],
    },
    type: SECRET_TYPE,
    stringData: { 'tls.crt': cert, 'tls.key': key },
  });
}
