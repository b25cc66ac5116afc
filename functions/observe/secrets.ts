import { hash } from 'node:crypto';
import { LABEL, MANAGER, SECRET_PURPOSES, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import type { ClusterKey } from '../../lib/cluster-key.ts';
import { explain } from '../../lib/errors.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { memoizeBy, memoizeByIdentity } from '../../lib/memoize.ts';
import { isKeyPair, isSignedBy, validityOf, type KeyPair } from '../../lib/pki/certificates.ts';
import type { SecretFacts, World } from './world.ts';

/** The cluster's Secrets, content and all. */
export type Vault = Partial<Record<SecretPurpose | 'adopted', Secret>>;

/** Stacked etcd has no use for the others. */
export const STACKED_PURPOSES = ['ca', 'sa', 'proxy', 'kubeconfig', 'etcd'] as const;

interface Wanted {
  purposes?: readonly SecretPurpose[];
  /** The name of the CA of an etcd that has yet to be taken over. */
  adopted?: string;
}

export async function readSecrets(
  kube: KubeApi,
  { namespace, name }: ClusterKey,
  { purposes = SECRET_PURPOSES, adopted }: Wanted = {},
): Promise<Vault> {
  const reads = purposes.map((purpose) => kube.get(SECRETS, { namespace, name: secretName(name, purpose) }));
  const vault: Vault = {};
  (await Promise.all(reads)).forEach((secret, index) => (vault[purposes[index] as SecretPurpose] = secret));
  return adopted === undefined ? vault : { ...vault, adopted: await kube.get(SECRETS, { namespace, name: adopted }) };
}

/** Not one that Quorate has created and not filled, which counts as missing. */
export function isPresent(secret: Secret | undefined): secret is Secret {
  if (!secret) return false;
  return Object.keys(secret.data ?? {}).length > 0 || secret.metadata.labels?.[LABEL.managedBy] !== MANAGER;
}

export function adoptionFaultOf({ adopted, 'managed-etcd': own }: Vault): string | undefined {
  if (!adopted) return 'it does not exist';
  if (!holdsKeyPair(adopted)) return "it needs the CA's certificate as tls.crt, and its key as tls.key";
  const differs = isPresent(own) && keyPairIn(own).cert.trim() !== keyPairIn(adopted).cert.trim();
  return differs ? `${own.metadata.name} exists, and holds another CA` : undefined;
}

/** A key that is missing comes back empty. */
export function keyPairIn(secret: Secret | undefined): KeyPair {
  return secret ? decoded(secret).pair : { cert: '', key: '' };
}

export const kubeconfigIn = (vault: Vault): string => (vault.kubeconfig ? decoded(vault.kubeconfig).value : '');

const decoded = memoizeByIdentity((secret: Secret) => ({
  pair: { cert: secretText(secret, 'tls.crt') ?? '', key: secretText(secret, 'tls.key') ?? '' },
  value: secretText(secret, 'value') ?? '',
  digest: hash('sha256', JSON.stringify(secret.data ?? {}), 'base64'),
}));

// Parsing keys is most of a pass's work. Results are remembered by digest, so that no key outlives its pass.
const digestOf = (secret: Secret | undefined): string => (secret ? decoded(secret).digest : '');

export const holdsKeyPair = memoizeBy(digestOf, (secret) => isKeyPair(keyPairIn(secret)));

const inspectOnce = memoizeBy((purpose, vault, stacked) => {
  const authority = vault[purpose === 'kubeconfig' ? 'ca' : 'managed-etcd'];
  return `${purpose} ${stacked} ${digestOf(vault[purpose])} ${authority?.metadata.name} ${digestOf(authority)}`;
}, inspect);

const PREDECESSORS = ['KubeadmControlPlane', 'EtcdadmCluster'];

export function describeSecrets(vault: Vault, stacked: boolean): World['secrets'] {
  const facts: World['secrets'] = {};
  for (const purpose of SECRET_PURPOSES) {
    const secret = vault[purpose];
    if (isPresent(secret))
      facts[purpose] = {
        ours: secret.metadata.labels?.[LABEL.managedBy] === MANAGER,
        owners: secret.metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
        bequeathed: secret.metadata.ownerReferences?.some(({ kind }) => PREDECESSORS.includes(kind)),
        orphaned: !secret.metadata.ownerReferences?.length,
        ...inspectOnce(purpose, vault, stacked),
      };
  }
  return facts;
}

function inspect(purpose: SecretPurpose, vault: Vault, stacked: boolean): Omit<SecretFacts, 'ours' | 'owners'> {
  const pair = keyPairIn(vault[purpose]);
  if (purpose === 'kubeconfig') return inspectKubeconfig(vault);
  if (purpose === 'sa') return pair.cert && pair.key ? {} : { fault: 'it needs both tls.crt and tls.key' };
  if (!validityOf(pair.cert)) return { fault: 'its tls.crt is not a certificate' };
  if ((purpose !== 'etcd' || stacked) && !isKeyPair(pair))
    return { fault: 'its tls.key is not the key of its tls.crt' };
  const etcdAuthority = vault['managed-etcd'];
  if (isPresent(etcdAuthority) && (purpose === 'etcd' || purpose === 'apiserver-etcd-client')) {
    const { cert } = keyPairIn(etcdAuthority);
    const belongs = purpose === 'etcd' ? pair.cert.includes(cert.trim()) : isSignedBy(pair.cert, cert);
    if (!belongs) return { fault: `it belongs to another CA than ${etcdAuthority.metadata.name}`, foreign: true };
  }
  const life = lifeOf(pair.cert);
  return purpose === 'apiserver-etcd-client' ? life : { expiresAt: life.expiresAt };
}

function inspectKubeconfig(vault: Vault): Omit<SecretFacts, 'ours' | 'owners'> {
  try {
    const user = parseKubeConfig(kubeconfigIn(vault)).getCurrentUser();
    const cert = Buffer.from(user?.certData ?? '', 'base64').toString();
    return { ...lifeOf(cert), foreign: cert !== '' && !isSignedBy(cert, keyPairIn(vault.ca).cert) };
  } catch (error) {
    return { fault: explain(error) };
  }
}

function lifeOf(cert: string): Pick<SecretFacts, 'renewAt' | 'expiresAt'> {
  const validity = validityOf(cert);
  return validity ? { renewAt: (validity.notBefore + validity.notAfter) / 2, expiresAt: validity.notAfter } : {};
}
