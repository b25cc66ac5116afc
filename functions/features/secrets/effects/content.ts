import { DEFAULT_LIFETIME_SECONDS } from '../../../../lib/api/etcd-cluster.ts';
import type { SecretPurpose } from '../../../../lib/api/names.ts';
import type { RotatedKey } from '../../../../lib/api/rotation.ts';
import { CLIENT_HOSTS } from '../../../../lib/etcd/credentials.ts';
import { httpsUrl } from '../../../../lib/etcd/endpoints.ts';
import { proxyUrlIn, renderKubeConfig } from '../../../../lib/kube/config.ts';
import { createCa, signCertificate, type KeyPair } from '../../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../../lib/pki/keys.ts';
import { managedControlPlane, type World } from '../../../model/world.ts';
import type { Observation } from '../../../observe/observe.ts';
import { keyPairIn, kubeconfigIn } from '../../../observe/secrets.ts';

const DAY_SECONDS = 86_400;
const KUBECONFIG_SECONDS = 365 * DAY_SECONDS;

export const tlsData = ({ cert, key }: KeyPair): Record<string, string> => ({ 'tls.crt': cert, 'tls.key': key });

const COMMON_NAMES = { etcd: 'etcd-ca', ca: 'kubernetes', proxy: 'front-proxy-ca' };

/** A new CA or service-account key. A CA from a rotation has its generation in its name, to tell it from the old one. */
export async function generateRoot(key: RotatedKey, world: World, generation?: number): Promise<KeyPair> {
  const { encryptionAlgorithm: algorithm = 'RSA-2048', caCertificateValidityPeriodDays: days } =
    world.controlPlane?.spec.kubeadmConfigSpec?.clusterConfiguration ?? {};
  if (key === 'sa') {
    const signingKey = await generateKey(algorithm);
    return { cert: publicKeyPem(signingKey), key: signingKey };
  }
  const name = generation === undefined ? COMMON_NAMES[key] : `${COMMON_NAMES[key]}-${generation}`;
  return key === 'etcd' && world.etcd.caSecret === 'managed-etcd' ? createCa(name) : createCa(name, days, algorithm);
}

/** New content for one of the cluster's Secrets, under the keys that Cluster API expects. */
export async function secretData(
  purpose: SecretPurpose,
  { world, secrets, readAt }: Observation,
): Promise<Record<string, string>> {
  const { etcdCluster, cluster, key } = world;
  const admin = async (issuer: SecretPurpose, commonName: string, seconds: number, kept?: string): Promise<KeyPair> => {
    const key = kept ?? (await generateKey('ECDSA-P256'));
    const cert = await signCertificate(keyPairIn(secrets[issuer]), publicKeyPem(key), {
      commonName,
      organization: 'system:masters',
      usages: ['client'],
      hosts: issuer === 'managed-etcd' ? CLIENT_HOSTS : [],
      days: seconds / DAY_SECONDS,
      now: readAt,
    });
    return { cert, key };
  };

  switch (purpose) {
    case 'ca':
    case 'proxy':
    case 'sa':
      return tlsData(await generateRoot(purpose, world));
    case 'managed-etcd':
    case 'etcd':
      if (world.etcd.caSecret === purpose) return tlsData(await generateRoot('etcd', world));
      return { 'tls.crt': keyPairIn(secrets['managed-etcd']).cert };
    case 'apiserver-etcd-client': {
      const seconds = etcdCluster?.spec.certificates?.lifetimeSeconds ?? DEFAULT_LIFETIME_SECONDS;
      // Running machines install only a certificate for the key that they have. One from another CA gets another key, so
      // that they can't.
      const present = world.secrets[purpose];
      const isRenewal = present !== undefined && present.problem === undefined && !present.hasOldCa;
      const kept = isRenewal ? keyPairIn(secrets[purpose]).key : undefined;
      return tlsData(await admin('managed-etcd', 'kube-apiserver-etcd-client', seconds, kept));
    }
    case 'kubeconfig': {
      const { host = '', port = 0 } = cluster?.spec?.controlPlaneEndpoint ?? {};
      const value = renderKubeConfig({
        clusterName: key.name,
        server: httpsUrl(host, port),
        // A person may have added it, and without it the cluster would be out of reach.
        proxyUrl: proxyUrlIn(kubeconfigIn(secrets)),
        caCert: keyPairIn(secrets.ca).cert,
        userName: `${key.name}-admin`,
        client: await admin(
          'ca',
          'kubernetes-admin',
          managedControlPlane(world)?.spec.kubeconfig?.lifetimeSeconds ?? KUBECONFIG_SECONDS,
        ),
      });
      return { value };
    }
  }
}
