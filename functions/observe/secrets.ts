import { hash } from 'node:crypto';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { LOOPBACK_HOSTS } from '../../lib/api/member-network.ts';
import { LABEL, MANAGER, SECRET_PURPOSES, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { memoizeBy, memoizeByIdentity } from '../../lib/cache/memoize.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import {
  isKeyPair,
  isSignedBy,
  signingTime,
  supersededIn,
  validityOf,
  type KeyPair,
} from '../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../lib/pki/keys.ts';
import { hidesFirstBlock, privateKeyPem, publicPem } from '../../lib/pki/pem.ts';
import { caProblem, keyPairProblem, signingKeyProblem, type CaUse } from '../../lib/pki/suitability.ts';
import { explain } from '../../lib/process/errors.ts';
import type { EtcdLayout } from '../model/etcd.ts';
import type { SecretFacts, World } from '../model/world.ts';
import { casIn, issuerOf, keyRingIn, keyRingProblem } from './key-ring.ts';

/** A cluster's Secrets, with their content. */
export type ClusterSecrets = Partial<Record<SecretPurpose | 'adopted', Secret>>;

/** The Secrets that may hold a CA or the service-account key. */
export type RootPurpose = Exclude<SecretPurpose, 'kubeconfig' | 'apiserver-etcd-client'>;

interface Wanted {
  purposes?: readonly SecretPurpose[];
  /** The name of the Secret with the CA of an etcd that is being adopted. */
  adopted?: string;
}

export async function readSecrets(
  kube: KubeApi,
  { namespace, name }: ClusterKey,
  { purposes = SECRET_PURPOSES, adopted }: Wanted = {},
): Promise<ClusterSecrets> {
  const reads = purposes.map((purpose) => kube.get(SECRETS, { namespace, name: secretName(name, purpose) }));
  const secrets: ClusterSecrets = {};
  (await Promise.all(reads)).forEach((secret, index) => (secrets[purposes[index] as SecretPurpose] = secret));
  return adopted === undefined
    ? secrets
    : { ...secrets, adopted: await kube.get(SECRETS, { namespace, name: adopted }) };
}

/** A Secret that Quorate has created but not filled yet counts as missing. */
export function isPresent(secret: Secret | undefined): secret is Secret {
  if (!secret) return false;
  return Object.keys(secret.data ?? {}).length > 0 || secret.metadata.labels?.[LABEL.managedBy] !== MANAGER;
}

export function problemWithAdoptedCa({ adopted, 'managed-etcd': own }: ClusterSecrets): string | undefined {
  if (!adopted) return 'it does not exist';
  const problem = adoptedCaProblem(adopted);
  if (problem !== undefined) return `${problem}. It needs the CA's certificate as tls.crt, and its key as tls.key`;
  const differs = isPresent(own) && keyPairIn(own).cert.trim() !== keyPairIn(adopted).cert.trim();
  return differs ? `${own.metadata.name} exists, and holds another CA` : undefined;
}

/** Gives plain PEM, however the Secret was saved. A part that is missing is an empty string. */
export function keyPairIn(secret: Secret | undefined): KeyPair {
  return secret ? decoded(secret).pair : { cert: '', key: '' };
}

export const kubeconfigIn = (secrets: ClusterSecrets): string =>
  secrets.kubeconfig ? decoded(secrets.kubeconfig).value : '';

const decoded = memoizeByIdentity((secret: Secret) => ({
  pair: {
    cert: publicPem(secretText(secret, 'tls.crt') ?? ''),
    key: privateKeyPem(secretText(secret, 'tls.key') ?? ''),
  },
  value: secretText(secret, 'value') ?? '',
  digest: hash('sha256', JSON.stringify(secret.data ?? {}), 'base64'),
}));

// Parsing keys is most of a reconcile's work. Results are cached by digest, so that the cache holds no key.
const digestOf = (secret: Secret | undefined): string => (secret ? decoded(secret).digest : '');

export const holdsKeyPair = memoizeBy(digestOf, (secret) => isKeyPair(keyPairIn(secret)));

/** It identifies a CA or a signing key, and stays the same when the CA's certificate is signed again. */
export const fingerprintOf = memoizeBy(digestOf, (secret) => {
  const { cert, key } = keyPairIn(secret);
  return publicKeyHash(key || cert);
});

const CA_USES = {
  ca: { kubeadm: true, serverNames: ['kubernetes', 'kubernetes.default', 'kubernetes.default.svc'] },
  proxy: { kubeadm: true },
  etcd: { kubeadm: true, serverNames: LOOPBACK_HOSTS },
  'managed-etcd': { kubeadm: false, serverNames: LOOPBACK_HOSTS },
} satisfies Record<string, CaUse>;

export const rootProblem = (purpose: RootPurpose, pair: KeyPair): string | undefined =>
  purpose === 'sa' ? signingKeyProblem(pair) : caProblem(pair, CA_USES[purpose]);

const adoptedCaProblem = memoizeBy(digestOf, (secret) => caProblem(keyPairIn(secret), CA_USES['managed-etcd']));

const inspectOnce = memoizeBy((purpose, secrets, etcdCaSecret) => {
  const issuer = secrets[purpose === 'kubeconfig' ? 'ca' : 'managed-etcd'];
  return `${purpose} ${etcdCaSecret} ${digestOf(secrets[purpose])} ${issuer?.metadata.name} ${digestOf(issuer)}`;
}, inspect);

const PREDECESSORS = ['KubeadmControlPlane', 'EtcdadmCluster'];

export function describeSecrets(secrets: ClusterSecrets, etcdCaSecret: EtcdLayout['caSecret']): World['secrets'] {
  const facts: World['secrets'] = {};
  for (const purpose of SECRET_PURPOSES) {
    const secret = secrets[purpose];
    if (isPresent(secret))
      facts[purpose] = {
        ours: secret.metadata.labels?.[LABEL.managedBy] === MANAGER,
        owners: secret.metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
        ownedByPreviousController: secret.metadata.ownerReferences?.some(({ kind }) => PREDECESSORS.includes(kind)),
        immutable: secret.immutable,
        orphaned: !secret.metadata.ownerReferences?.length,
        ...inspectOnce(purpose, secrets, etcdCaSecret),
      };
  }
  return facts;
}

function inspect(
  purpose: SecretPurpose,
  secrets: ClusterSecrets,
  etcdCaSecret: EtcdLayout['caSecret'],
): Omit<SecretFacts, 'ours' | 'owners'> {
  const secret = secrets[purpose];
  const pair = keyPairIn(secret);
  if (purpose === 'kubeconfig') return inspectKubeconfig(secrets);
  const problem =
    contentProblem(purpose, pair, etcdCaSecret) ?? layoutProblem(purpose, secret) ?? (secret && keyRingProblem(secret));
  if (problem !== undefined) return { problem };
  const etcdCa = secrets['managed-etcd'];
  const isDerived = isPresent(etcdCa) && (purpose === 'etcd' || purpose === 'apiserver-etcd-client');
  const comparison = isDerived ? compareWithEtcdCa(purpose, pair.cert, etcdCa) : undefined;
  if (comparison?.problem !== undefined) return comparison;
  const life = lifeOf(pair.cert);
  if (purpose === 'apiserver-etcd-client') return { ...life, ...comparison };
  const rotation = secret && keyRingIn(secret).state;
  return {
    expiresAt: life.expiresAt,
    fingerprint: fingerprintOf(secret),
    ...(rotation && { rotation }),
    ...comparison,
  };
}

function compareWithEtcdCa(
  purpose: 'etcd' | 'apiserver-etcd-client',
  cert: string,
  etcdCa: Secret,
): Pick<SecretFacts, 'problem' | 'fromAnotherCa' | 'hasOldCa'> | undefined {
  const { signer, state } = keyRingIn(etcdCa);
  const trusted = keyPairIn(etcdCa).cert;
  const belongs =
    purpose === 'etcd' ? casIn(etcdCa).some((ca) => cert.includes(ca.cert.trim())) : isSignedBy(cert, trusted);
  if (!belongs) return { problem: `it belongs to another CA than ${etcdCa.metadata.name}`, fromAnotherCa: true };
  const isCurrent = !state || (purpose === 'etcd' ? cert === trusted : issuerOf(etcdCa, cert) === signer);
  return isCurrent ? undefined : { hasOldCa: true };
}

function contentProblem(
  purpose: Exclude<SecretPurpose, 'kubeconfig'>,
  pair: KeyPair,
  etcdCaSecret: EtcdLayout['caSecret'],
): string | undefined {
  if (purpose === 'apiserver-etcd-client') return keyPairProblem(pair);
  // With external etcd, the Secret `etcd` has only the CA's certificate.
  if (purpose !== 'etcd' || etcdCaSecret === 'etcd') return rootProblem(purpose, pair);
  return validityOf(pair.cert) ? undefined : 'its tls.crt is not a certificate in PEM';
}

/** Cluster API gives these Secrets to machines as they are. Only the EtcdCluster's CA is cleaned up by Quorate first. */
function layoutProblem(purpose: SecretPurpose, secret: Secret | undefined): string | undefined {
  const key = ['tls.crt', 'tls.key'].find((each) => secret && hidesFirstBlock(secretText(secret, each) ?? ''));
  if (key === undefined || purpose === 'managed-etcd') return undefined;
  return `its ${key} has a byte order mark or spaces before -----BEGIN, which Cluster API and kubeadm can't read`;
}

function inspectKubeconfig(secrets: ClusterSecrets): Omit<SecretFacts, 'ours' | 'owners'> {
  try {
    const config = parseKubeConfig(kubeconfigIn(secrets));
    const [cert = '', trusted = ''] = [config.getCurrentUser()?.certData, config.getCurrentCluster()?.caData].map(
      (data) => Buffer.from(data ?? '', 'base64').toString(),
    );
    const ca = keyPairIn(secrets.ca).cert;
    const { signer, state } = secrets.ca ? keyRingIn(secrets.ca) : {};
    const facts = {
      ...lifeOf(cert),
      fromAnotherCa: cert !== '' && !isSignedBy(cert, ca),
      tokenIssuedAt: issueTimeOf(config.getCurrentUser()?.token),
      ...(state && (trusted !== ca || issuerOf(secrets.ca, cert) !== signer) && { hasOldCa: true }),
    };
    const superseded = supersededIn(trusted, ca);
    if (!superseded) return facts;
    return {
      ...facts,
      hasOldCa: true,
      expiresAt: Math.min(facts.expiresAt ?? Infinity, superseded.validToDate.getTime()),
    };
  } catch (error) {
    return { problem: explain(error) };
  }
}

/** A token from a token Secret has no such time, and neither has one that is not a service account's. */
function issueTimeOf(token = ''): number | undefined {
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const seconds = /"iat":(\d+)/.exec(claims)?.[1];
  return seconds !== undefined && claims.includes('"kubernetes.io"') ? Number(seconds) * 1000 : undefined;
}

function lifeOf(cert: string): Pick<SecretFacts, 'issuedAt' | 'renewAt' | 'expiresAt'> {
  const validity = validityOf(cert);
  if (!validity) return {};
  const { notBefore, notAfter } = validity;
  return { issuedAt: signingTime(validity), renewAt: (notBefore + notAfter) / 2, expiresAt: notAfter };
}
