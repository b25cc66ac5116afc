import { execFileSync } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { renderKubeadmCloudConfig } from '../../../lib/kubeadm/bootstrap-data.ts';
import { emptyDataDirCheck, restoreFile, whyMachineCannotRestore } from '../../../lib/kubeadm/restore-stacked.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { publicKeyPem } from '../../../lib/pki/keys.ts';
import { RESTORE } from '../../support/objects/restore-inputs.ts';

const withSocket = (criSocket) => ({ initConfiguration: { nodeRegistration: { criSocket } } });

test.for([
  [undefined, 'DirAvailable--var-lib-etcd'],
  ['/mnt/disk/etcd', 'DirAvailable--mnt-disk-etcd'],
])("kubeadm's check of the data directory %s is called %s", ([dataDir, name]) => {
  expect(emptyDataDirCheck({ clusterConfiguration: { etcd: { local: { dataDir } } } })).toBe(name);
});

test.for([
  [undefined, false],
  ['unix:///run/k3s/containerd/containerd.sock', false],
  ['unix:///var/run/crio/crio.sock', true],
])('with the CRI socket %s, a restore is refused: %s', ([socket, refused]) => {
  expect(whyMachineCannotRestore(withSocket(socket)) !== undefined).toBe(refused);
});

test('the script is for root alone, and its settings stay text', () => {
  const socket = "/run/containerd/it's $(false).sock";
  const file = restoreFile('/etc/kubeadm.yml', withSocket(`unix://${socket}`), RESTORE);
  expect(file).toMatchObject({ path: '/etc/restore-etcd.sh.gz', permissions: '0600' });
  const [line] = /^export CONTAINERD_ADDRESS=.*$/m.exec(gunzipSync(Buffer.from(file.content, 'base64')).toString());
  expect(execFileSync('bash', ['-c', `${line}; printf %s "$CONTAINERD_ADDRESS"`]).toString()).toBe(socket);
});

describe("a first machine with RSA-2048 CAs, in EC2's 16 KiB of user data", async () => {
  const ca = await createCa('kubernetes', 3650, 'RSA-2048');
  const serviceAccount = { cert: publicKeyPem(ca.key), key: ca.key };
  const certificates = { ca, proxy: ca, serviceAccount, etcdCaCert: ca.cert, etcdCaKey: ca.key };
  const cluster = { name: 'production', endpoint: 'production-apiserver-1234567890.elb.example:6443' };
  // The script is compressed, so only random text takes as much room as a real signature or key.
  const random = (length) => randomBytes(length).toString('base64').slice(0, length);

  test.for([
    ['a signed URL', 500, undefined, 2150],
    ['a storage CA', 500, ca.cert, 1000],
    ['a session token', 2000, undefined, 550],
  ])('restores with %s, and leaves room for the user', ([, length, caCert, room]) => {
    const script = { url: random(length), caCert, sha256: random(64), key: random(64) };
    const start = { kind: 'init', restore: { token: `${randomUUID()}-production-3fa9c1d2-cp-12`, script } };
    const data = renderKubeadmCloudConfig({ spec: {}, version: 'v1.33.4', cluster, certificates, start });
    expect(16_384 - Buffer.byteLength(data)).toBeGreaterThanOrEqual(room);
  });
});
