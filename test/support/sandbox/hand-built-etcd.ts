import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { clientUrl, peerUrl } from '../../../lib/etcd/endpoints.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { ETCD_ENV } from '../../../tools/sandbox/machine/image/image.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';

/** Three members that no Machine stands for, on addresses that no sandbox uses. */
export async function startHandBuiltEtcd(directory, version, ca) {
  const program = join((await ensurePrograms()).etcd[version], 'etcd');
  const block = `127.${randomInt(250, 255)}.${randomInt(256)}`;
  const hosts = [1, 2, 3].map((number) => `${block}.${number}`);
  const cluster = hosts.map((host) => `${host}=${peerUrl(host)}`).join(',');

  async function start(host) {
    const home = join(directory, host);
    mkdirSync(home, { recursive: true });
    const save = (name, text) => (writeFileSync(join(home, name), text), join(home, name));
    const tls = async (prefix, names) => {
      const request = { commonName: host, usages: ['server', 'client'], hosts: names, days: 30 };
      const { cert, key } = await issueCertificate(ca, request);
      return [
        `--${prefix}client-cert-auth`,
        `--${prefix}trusted-ca-file=${save('ca.crt', ca.cert)}`,
        `--${prefix}cert-file=${save(`${prefix}tls.crt`, cert)}`,
        `--${prefix}key-file=${save(`${prefix}tls.key`, key)}`,
      ];
    };
    const args = [
      `--name=${host}`,
      `--data-dir=${join(home, 'data')}`,
      `--listen-client-urls=${clientUrl(host)}`,
      `--advertise-client-urls=${clientUrl(host)}`,
      `--listen-peer-urls=${peerUrl(host)}`,
      `--initial-advertise-peer-urls=${peerUrl(host)}`,
      `--initial-cluster=${cluster}`,
      ...(await tls('', [host])),
      // A peer checks the address that a connection comes from, and on loopback that is always this one.
      ...(await tls('peer-', [host, '127.0.0.1'])),
    ];
    const log = openSync(join(home, 'etcd.log'), 'a');
    const child = spawn(program, args, { env: ETCD_ENV, stdio: ['ignore', log, log] });
    return { host, child, exited: once(child, 'exit') };
  }

  const members = await Promise.all(hosts.map(start));
  return {
    endpoints: hosts.map((host) => clientUrl(host)),
    running: () =>
      members
        .filter(({ child }) => child.exitCode === null && child.signalCode === null)
        .map(({ host, child }) => ({ machine: host, pid: child.pid, host })),
    async stop() {
      for (const { child } of members) child.kill('SIGKILL');
      await Promise.all(members.map(({ exited }) => exited));
    },
  };
}
