import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import type { Cluster } from '../../../lib/api/cluster-api.ts';
import { secretName } from '../../../lib/api/names.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../lib/pki/keys.ts';
import { create } from '../../model/api-server.ts';
import type { State } from '../../model/state.ts';

const ALGORITHM = 'ECDSA-P256';
const signingKey = await generateKey(ALGORITHM);
const KEYS = {
  ca: await createCa('kubernetes', undefined, ALGORITHM),
  proxy: await createCa('front-proxy-ca', undefined, ALGORITHM),
  etcd: await createCa('etcd-ca', undefined, ALGORITHM),
  sa: { cert: publicKeyPem(signingKey), key: signingKey },
};

/** The model's KubeadmControlPlane makes no keys, so its Cluster brings them. */
export function supplyKeys(state: State, cluster: Cluster, purposes: (keyof typeof KEYS)[]): void {
  const { name, namespace } = cluster.metadata;
  for (const purpose of purposes) {
    const metadata = { name: secretName(name, purpose), namespace, ownerReferences: [ownerReference(cluster)] };
    create(state, SECRETS, { metadata, stringData: tlsData(KEYS[purpose]) });
  }
}
