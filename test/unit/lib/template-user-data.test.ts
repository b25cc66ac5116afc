import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { withForwarderIfNeeded } from '../../../functions/kubeadm/forwarder.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { withAddedCommands } from '../../../lib/kubeadm/added-commands.ts';
import { renderKubeadmBootstrapData } from '../../../lib/kubeadm/bootstrap-data.ts';
import { forwarderSecretData } from '../../../lib/kubeadm/etcd-forwarder.ts';
import { renewalCommand } from '../../../lib/kubeadm/renew-etcd-client.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../lib/pki/keys.ts';
import { specIn } from '../../support/objects/cluster-templates.ts';
import { etcdCa, etcdClient, externalEtcd } from '../../support/objects/machine-inputs.ts';

// The first API server after a restore has the largest bootstrap data.
test("compressed, the AWS template's bootstrap data leaves 3 KiB of EC2's user data free", async () => {
  const urls = [1, 2, 3, 4, 5, 6].map((host) => `https://192.0.2.10${host}:2379`);
  const routes = Object.fromEntries(urls.map((url, index) => [url, 2400 + index]));
  const secret = forwarderSecretData({ number: 100, clusterId: 'f'.repeat(16), voters: urls.slice(3), routes });
  const own = { ...specIn('aws', 'ControlPlane').kubeadmConfigSpec, ...externalEtcd(STABLE_ENDPOINTS) };
  const spec = withForwarderIfNeeded(withAddedCommands(own, [renewalCommand(own)]), 'first-etcd-forwarder');
  const files = spec.files.map(({ path, contentFrom }) => ({ path, content: secret[contentFrom.secret.key] }));
  const key = await generateKey('RSA-2048');
  const input = {
    spec: { ...spec, files },
    version: 'v1.34.3',
    cluster: { name: 'first', endpoint: 'default-first-apiserver-0123456789abcdef.elb.eu-west-1.amazonaws.com:6443' },
    certificates: {
      ca: await createCa('kubernetes', 3650, 'RSA-2048'),
      proxy: await createCa('front-proxy-ca', 3650, 'RSA-2048'),
      serviceAccount: { cert: publicKeyPem(key), key },
      etcdCaCert: etcdCa.cert,
      etcdClient,
    },
    start: { kind: 'init', onExistingData: true },
  };
  const { value } = renderKubeadmBootstrapData(input);
  expect(value).toContain('etcd-forwarder/forwarder.sh');
  expect(16_384 - gzipSync(value).length).toBeGreaterThanOrEqual(3072);
});
