import { execFileSync } from 'node:child_process';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { emptyDataDirCheck, restoreFile, whyMachineCannotRestore } from '../../../lib/kubeadm/restore-stacked.ts';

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
  const restore = { token: 'a', bump: 1, download: { url: 'https://storage.example/a', sha256: 'b' } };
  const file = restoreFile('/etc/kubeadm.yml', withSocket(`unix://${socket}`), restore);
  expect(file).toMatchObject({ path: '/etc/restore-etcd.sh.gz', permissions: '0600' });
  const [line] = /^export CONTAINERD_ADDRESS=.*$/m.exec(gunzipSync(Buffer.from(file.content, 'base64')).toString());
  expect(execFileSync('bash', ['-c', `${line}; printf %s "$CONTAINERD_ADDRESS"`]).toString()).toBe(socket);
});
