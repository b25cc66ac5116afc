import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { certificateMessage } from '../../../lib/etcd/messages.ts';
import { API_SERVERS, renewalCommand } from '../../../lib/kubeadm/renew-etcd-client.ts';
import { issueCertificate, signCertificate } from '../../../lib/pki/certificates.ts';
import { publicKeyPem } from '../../../lib/pki/keys.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { etcdCa, etcdClient } from '../../support/objects/machine-inputs.ts';
import { serverPair, startEtcdMember } from '../../support/programs/etcd-member.ts';

const programs = await ensurePrograms();

test("a machine installs the client certificate for its key where its API server's flags say, and answers", async () => {
  const member = await startEtcdMember(Object.values(programs.etcd).at(-1));
  onTestFinished(member.stop);
  member.serve(await serverPair({ hosts: ['localhost', member.host] }));
  const root = join(member.directory, 'a machine');
  const flags = [
    '--advertise-address=fd00::5',
    `--etcd-servers=https://${member.host}:1,${member.url}`,
    ...['ca', 'cert', 'key'].map((name) => `--etcd-${name}file=/srv/${name}.pem`),
  ];
  const files = {
    'etc/kubernetes/manifests/kube-apiserver.yaml': flags.map((flag) => `    - ${flag}\n`).join(''),
    'srv/ca.pem': etcdCa.cert,
    'srv/cert.pem': etcdClient.cert,
    'srv/key.pem': etcdClient.key,
    'bin/systemctl': '#!/bin/sh\nexit 1\n',
  };
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: 0o700 });
  }
  const env = { QUORATE_ROOT: root, PATH: `${join(root, 'bin')}:${process.env.PATH}` };
  const run = (...args) => promisify(execFile)('bash', args, { env });
  await run('-ec', renewalCommand(undefined));

  const request = { commonName: 'test', usages: ['client'], days: 2 };
  const renewed = await signCertificate(etcdCa, publicKeyPem(etcdClient.key), request);
  const ofOtherKey = await issueCertificate(etcdCa, { ...request, days: 3 });
  for (const cert of [renewed, ofOtherKey.cert]) await member.etcd.leaveMessage(certificateMessage(API_SERVERS, cert));
  // The second run has nothing to do, and etcd would refuse the same answer again.
  for (const _ of [1, 2]) await run(join(root, 'etc/kubernetes/renew-etcd-client.sh'));

  expect(readFileSync(join(root, 'srv/cert.pem'), 'utf8')).toBe(renewed);
  expect((await member.etcd.listMessages()).filter(({ kind }) => kind === 'installed')).toEqual([
    { ...certificateMessage('fd00--5', renewed), kind: 'installed' },
  ]);
});
