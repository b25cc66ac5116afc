import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { forwarderFiles, forwarderSecretData } from '../../../lib/kubeadm/etcd-forwarder.ts';

// The sandbox puts its stand-ins before the host's programs on PATH, and a forwarder may outlast its machine's directory.
test('the forwarder runs no other program in the place of one that has been deleted', () => {
  const root = mkdtempSync(join(tmpdir(), 'quorate-forwarder-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (path, content) => {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, content, { mode: 0o700 });
  };
  for (const name of ['curl', 'iptables', 'iptables-restore', 'openssl', 'ss', 'sysctl'])
    for (const owner of ['machine', 'host']) write(`/${owner}/${name}`, `#!/bin/sh\necho ${owner} >>calls\n`);
  // The first pause deletes the stand-ins, and the second ends the forwarder.
  write('/host/sleep', '#!/bin/sh\nrm -r machine || kill $PPID\n');
  const data = forwarderSecretData({ number: 1, clusterId: '1', voters: ['https://127.0.0.2:2379'], routes: {} });
  const files = forwarderFiles('any');
  for (const { path, contentFrom } of files) write(path, data[contentFrom.secret.key]);

  const env = { QUORATE_ROOT: root, PATH: `${root}/machine:${root}/host:${process.env.PATH}` };
  const { signal, error } = spawnSync('bash', [root + files[0].path], { cwd: root, env, timeout: 30_000 });
  expect({ signal, error }).toEqual({ signal: 'SIGTERM', error: undefined });
  expect(new Set(readFileSync(`${root}/calls`, 'utf8').match(/.+/g))).toEqual(new Set(['machine']));
});
