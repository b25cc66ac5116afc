import { renderEtcdCloudConfig } from '../../../lib/bootstrap/etcd.ts';
import { renderKubeadmCloudConfig } from '../../../lib/kubeadm/bootstrap-data.ts';
import { issueBootCertificate } from '../../../lib/pki/boot-certificate.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../lib/pki/keys.ts';

/** One set of certificates, and bootstrap data that is rendered with them. */

const serviceAccountKey = await generateKey('ECDSA-P256');
export const etcdCa = await createCa('etcd-ca');
export const ca = await createCa('kubernetes');
export const etcdClient = await issueCertificate(etcdCa, { commonName: 'test', usages: ['client'], days: 1 });
export const certificates = {
  ca,
  proxy: await createCa('front-proxy'),
  serviceAccount: { cert: publicKeyPem(serviceAccountKey), key: serviceAccountKey },
};

export const NEW_CLUSTER = { kind: 'found', token: 'test' };
export const INIT = { kind: 'init' };
export const JOIN = { kind: 'join', token: 'abcdef.0123456789abcdef' };

/** The part of an etcd machine's input that comes from its CA. */
export async function bootCredentials(ca, machine = 'etcd-1') {
  const boot = await issueBootCertificate(ca, { machine, serves: true, bootTimeoutSeconds: 3600 });
  return { caCert: ca.cert, boot };
}
export const etcdBoot = await bootCredentials(etcdCa);

export function etcdData(spec = {}, start = NEW_CLUSTER, name = 'etcd-1') {
  return renderEtcdCloudConfig({ name, spec: { version: '3.4.16', ...spec }, ...etcdBoot, start });
}

export function kubeadmData({ spec = {}, version = 'v1.33.4', endpoint, start = INIT, etcd, keys }) {
  const external = spec.clusterConfiguration?.etcd?.external;
  const usual = { etcdCaCert: etcdCa.cert, ...(external ? { etcdClient } : { etcdCaKey: etcdCa.key }) };
  return renderKubeadmCloudConfig({
    spec,
    version,
    cluster: { name: 'test', endpoint },
    certificates: { ...certificates, ...(etcd ?? usual), ...keys },
    start,
  });
}

export function externalEtcd(endpoints, more = {}) {
  return { clusterConfiguration: { etcd: { external: { endpoints } }, ...more } };
}
