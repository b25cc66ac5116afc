import { hash } from 'node:crypto';
import { LABEL, MANAGER, SECRET_PURPOSES, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { explain } from '../../lib/process/errors.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { memoizeBy, memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { isKeyPair, isSignedBy, supersededIn, validityOf, type KeyPair } from '../../lib/pki/certificates.ts';
import { hidesFirstBlock, privateKeyPem, publicPem } from '../../lib/pki/pem.ts';
import { caFault, keyPairFault, signingKeyFault, type CaUse } from '../../lib/pki/suitability.ts';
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
  const fault = adoptedCaFault(adopted);
  if (fault !== undefined) return `${fault}. It needs the CA's certificate as tls.crt, and its key as tls.key`;
  const differs = isPresent(own) && keyPairIn(own).cert.trim() !== keyPairIn(adopted).cert.trim();
  return differs ? `${own.metadata.name} exists, and holds another CA` : undefined;
}

/** In plain PEM, however it was saved. What is missing comes back empty. */
export function keyPairIn(secret: Secret | undefined): KeyPair {
  return secret ? decoded(secret).pair : { cert: '', key: '' };
}

export const kubeconfigIn = (vault: Vault): string => (vault.kubeconfig ? decoded(vault.kubeconfig).value : '');

const decoded = memoizeByIdentity((secret: Secret) => ({
  pair: {
    cert: publicPem(secretText(secret, 'tls.crt') ?? ''),
    key: privateKeyPem(secretText(secret, 'tls.key') ?? ''),
  },
  value: secretText(secret, 'value') ?? '',
  digest: hash('sha256', JSON.stringify(secret.data ?? {}), 'base64'),
}));

// Parsing keys is most of a pass's work. Results are remembered by digest, so that no key outlives its pass.
const digestOf = (secret: Secret | undefined): string => (secret ? decoded(secret).digest : '');

export const holdsKeyPair = memoizeBy(digestOf, (secret) => isKeyPair(keyPairIn(secret)));

const MEMBER_NAMES = ['localhost', '127.0.0.1', '::1'];
const CA_USES = {
  ca: { kubeadm: true, serverNames: ['kubernetes', 'kubernetes.default', 'kubernetes.default.svc'] },
  proxy: { kubeadm: true },
  etcd: { kubeadm: true, serverNames: MEMBER_NAMES },
  'managed-etcd': { kubeadm: false, serverNames: MEMBER_NAMES },
} satisfies Record<string, CaUse>;

const adoptedCaFault = memoizeBy(digestOf, (secret) => caFault(keyPairIn(secret), CA_USES['managed-etcd']));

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
  const fault = contentFault(purpose, pair, stacked) ?? layoutFault(purpose, vault[purpose]);
  if (fault !== undefined) return { fault };
  const etcdAuthority = vault['managed-etcd'];
  if (isPresent(etcdAuthority) && (purpose === 'etcd' || purpose === 'apiserver-etcd-client')) {
    const { cert } = keyPairIn(etcdAuthority);
    const belongs = purpose === 'etcd' ? pair.cert.includes(cert.trim()) : isSignedBy(pair.cert, cert);
    if (!belongs) return { fault: `it belongs to another CA than ${etcdAuthority.metadata.name}`, foreign: true };
  }
  const life = lifeOf(pair.cert);
  return purpose === 'apiserver-etcd-client' ? life : { expiresAt: life.expiresAt };
}

function contentFault(
  purpose: Exclude<SecretPurpose, 'kubeconfig'>,
  pair: KeyPair,
  stacked: boolean,
): string | undefined {
  if (purpose === 'sa') return signingKeyFault(pair);
  if (purpose === 'apiserver-etcd-client') return keyPairFault(pair);
  if (purpose !== 'etcd' || stacked) return caFault(pair, CA_USES[purpose]);
  return validityOf(pair.cert) ? undefined : 'its tls.crt is not a certificate in PEM';
}

/** Cluster API hands all but the EtcdCluster's CA to the machines as they are. */
function layoutFault(purpose: SecretPurpose, secret: Secret | undefined): string | undefined {
  const key = ['tls.crt', 'tls.key'].find((each) => secret && hidesFirstBlock(secretText(secret, each) ?? ''));
  if (key === undefined || purpose === 'managed-etcd') return undefined;
  return `its ${key} has a byte order mark or spaces before -----BEGIN, which Cluster API and kubeadm can't read`;
}

function inspectKubeconfig(vault: Vault): Omit<SecretFacts, 'ours' | 'owners'> {
  try {
    const config = parseKubeConfig(kubeconfigIn(vault));
    const [cert = '', trusted = ''] = [config.getCurrentUser()?.certData, config.getCurrentCluster()?.caData].map(
      (data) => Buffer.from(data ?? '', 'base64').toString(),
    );
    const ca = keyPairIn(vault.ca).cert;
    const facts = { ...lifeOf(cert), foreign: cert !== '' && !isSignedBy(cert, ca) };
    const superseded = supersededIn(trusted, ca);
    if (!superseded) return facts;
    return {
      ...facts,
      hasOldCa: true,
      expiresAt: Math.min(facts.expiresAt ?? Infinity, superseded.validToDate.getTime()),
    };
  } catch (error) {
    return { fault: explain(error) };
  }
}

function lifeOf(cert: string): Pick<SecretFacts, 'renewAt' | 'expiresAt'> {
  const validity = validityOf(cert);
  return validity ? { renewAt: (validity.notBefore + validity.notAfter) / 2, expiresAt: validity.notAfter } : {};
}
