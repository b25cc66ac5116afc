import { expect, test } from 'vitest';
import { renderKubeadmCloudConfig } from '../../../lib/kubeadm/bootstrap-data.ts';
import { renewalCommand } from '../../../lib/kubeadm/renew-etcd-client.ts';
import { renderWithinUserDataLimit } from '../../../lib/kubeadm/user-data-limit.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../lib/pki/keys.ts';
import { externalEtcd } from '../../support/objects/machine-inputs.ts';

const EC2_LIMIT = 16_384;

test.each([
  ["Quorate's default keys", 'ECDSA-P256', 4096],
  ['RSA-2048 for etcd too', 'RSA-2048', 1536],
])("with %s, the first API server after a restore leaves room in EC2's user data", async (_, algorithm, room) => {
  const etcdCa = await createCa('etcd-ca', 3650, algorithm);
  const client = { commonName: 'kube-apiserver-etcd-client', organization: 'system:masters', usages: ['client'] };
  const key = await generateKey('RSA-2048');
  const input = {
    spec: externalEtcd([1, 2, 3].map((host) => `https://192.0.2.10${host}:2379`)),
    version: 'v1.34.3',
    cluster: { name: 'production', endpoint: 'api.production.example:6443' },
    certificates: {
      ca: await createCa('kubernetes', 3650, 'RSA-2048'),
      proxy: await createCa('front-proxy-ca', 3650, 'RSA-2048'),
      serviceAccount: { cert: publicKeyPem(key), key },
      etcdCaCert: etcdCa.cert,
      etcdClient: await issueCertificate(etcdCa, { ...client, days: 365, algorithm }),
    },
    start: { kind: 'init', onExistingData: true },
  };
  const left = EC2_LIMIT - Buffer.byteLength(renderKubeadmCloudConfig(input));
  expect(left).toBeGreaterThanOrEqual(room);

  // The timer that renews the client certificate is left out only where that makes the data fit.
  const hasTimer = (bytes) => {
    const spec = { ...input.spec, preKubeadmCommands: ['x'.repeat(bytes), renewalCommand(undefined)] };
    return renderWithinUserDataLimit({ ...input, spec }).value.includes('renew-etcd-client');
  };
  if (algorithm === 'ECDSA-P256') expect([1, left - 100, left + 100].map(hasTimer)).toEqual([true, false, true]);
});
