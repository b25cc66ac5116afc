import type { SecretPurpose } from '../../../../lib/api/names.ts';
import { DEFAULT_LIFETIME_SECONDS } from '../../../../lib/bootstrap/etcd.ts';
import { CLIENT_HOSTS } from '../../../../lib/etcd/credentials.ts';
import { httpsUrl } from '../../../../lib/etcd/endpoints.ts';
import { proxyUrlIn, renderKubeConfig } from '../../../../lib/kube/config.ts';
import { createCa, issueCertificate, type KeyPair } from '../../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../../lib/pki/keys.ts';
import { managedControlPlane } from '../../../model/world.ts';
import type { Observation } from '../../../observe/observe.ts';
import { keyPairIn, kubeconfigIn } from '../../../observe/secrets.ts';

const DAY_SECONDS = 86_400;
const KUBECONFIG_SECONDS = 365 * DAY_SECONDS;

export const tlsData = ({ cert, key }: KeyPair): Record<string, string> => ({ 'tls.crt': cert, 'tls.key': key });

/** New content for one of the cluster's Secrets, under the keys that Cluster API expects. */
export async function secretData(
  purpose: SecretPurpose,
  { world, secrets }: Observation,
): Promise<Record<string, string>> {
  const { controlPlane, etcdCluster, cluster, key } = world;
  const { encryptionAlgorithm: algorithm = 'RSA-2048', caCertificateValidityPeriodDays: days } =
    controlPlane?.spec.kubeadmConfigSpec?.clusterConfiguration ?? {};
  const admin = (issuer: SecretPurpose, commonName: string, seconds: number): Promise<KeyPair> =>
    issueCertificate(keyPairIn(secrets[issuer]), {
      commonName,
      organization: 'system:masters',
      usages: ['client'],
      hosts: issuer === 'managed-etcd' ? CLIENT_HOSTS : [],
      days: seconds / DAY_SECONDS,
    });

  switch (purpose) {
    case 'ca':
      return tlsData(await createCa('kubernetes', days, algorithm));
    case 'proxy':
      return tlsData(await createCa('front-proxy-ca', days, algorithm));
    case 'managed-etcd':
      return tlsData(await createCa('etcd-ca'));
    case 'etcd':
      if (world.etcd.caSecret === 'etcd') {
        return tlsData(await createCa('etcd-ca', days, algorithm));
      }
      return { 'tls.crt': keyPairIn(secrets['managed-etcd']).cert };
    case 'sa': {
      const signingKey = await generateKey(algorithm);
      return tlsData({ cert: publicKeyPem(signingKey), key: signingKey });
    }
    case 'apiserver-etcd-client': {
      const seconds = etcdCluster?.spec.certificates?.lifetimeSeconds ?? DEFAULT_LIFETIME_SECONDS;
      return tlsData(await admin('managed-etcd', 'kube-apiserver-etcd-client', seconds));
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
