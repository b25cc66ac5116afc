import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { caCertIn } from '../../../lib/kube/config.ts';
import { forCaBundle } from '../../../lib/kubeadm/ca-bundle.ts';
import { createCa } from '../../../lib/pki/certificates.ts';

const [first, second] = await Promise.all([createCa('first'), createCa('second')]);
const bundle = first.cert + second.cert;

test('a machine with one CA gets nothing more', () => {
  const spec = { preKubeadmCommands: ['theirs'] };
  expect(forCaBundle(spec, first.cert, 'join')).toBe(spec);
});

test('the commands take the signer and the bundle from ca.crt, and leave a key in it behind', () => {
  const certificatesDir = mkdtempSync(join(tmpdir(), "quorate it's-"));
  onTestFinished(() => rmSync(certificatesDir, { recursive: true }));
  const at = (name) => join(certificatesDir, name);
  writeFileSync(at('ca.crt'), `${first.key}a note\n${bundle}`);
  const { preKubeadmCommands } = forCaBundle({ clusterConfiguration: { certificatesDir } }, bundle, 'join');
  const kubeadm = 'kubeadm() { echo "    certificate-authority-data: Zmlyc3Q=" > admin.conf; }';
  const script = [kubeadm, ...preKubeadmCommands].join('\n').replace('/etc/kubernetes/admin.conf', 'admin.conf');
  execFileSync('sh', ['-ec', script], { cwd: certificatesDir });
  expect(readFileSync(at('ca-signer.crt'), 'utf8')).toBe(first.cert);
  expect(caCertIn(readFileSync(at('admin.conf'), 'utf8'))).toBe(bundle);
});

test("the user's patches, commands and own signer are kept", () => {
  const joinConfiguration = { patches: { directory: '/etc/theirs' } };
  const spec = { format: 'ignition', joinConfiguration, preKubeadmCommands: ['theirs'] };
  expect(forCaBundle(spec, bundle, 'join')).toMatchObject({
    joinConfiguration,
    files: [{ path: '/etc/theirs/kube-controller-manager-quorate+json.json' }],
    preKubeadmCommands: ['theirs', expect.any(String), expect.stringContaining('--config /etc/kubeadm.yml')],
  });
  const extraArgs = [{ name: 'cluster-signing-kubelet-client-cert-file', value: '/etc/own.crt' }];
  const signing = { clusterConfiguration: { controllerManager: { extraArgs } } };
  expect(forCaBundle(signing, bundle, 'init')).toBe(signing);
});
