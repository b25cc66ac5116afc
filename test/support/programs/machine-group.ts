import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig, renderKubeConfig } from '../../../lib/kube/config.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { startMachine } from '../../../tools/sandbox/machine/machine.ts';
import { ca, etcdCa, etcdClient } from '../objects/machine-inputs.ts';
import { answerRequest } from './member-certificates.ts';

export const SOON = { timeout: 60_000, interval: 100 };
export const admin = await issueCertificate(ca, {
  commonName: 'tester',
  organization: 'system:masters',
  usages: ['client'],
  days: 1,
});

/** Sandbox machines without a sandbox: a directory, a range of addresses and a control-plane endpoint. */
export async function createMachineGroup(programs, prefix = 'quorate-machines-') {
  const directory = mkdtempSync(join(tmpdir(), prefix));
  const network = `127.${randomInt(200, 250)}.${randomInt(256)}`;
  const machines = [];
  const cleanUps = [];
  const backends = [];
  const balancer = createServer((client) => {
    const server = connect(6443, backends[0] ?? `${network}.254`);
    for (const socket of [client, server])
      socket.on('error', () => {}).on('close', () => [client.destroy(), server.destroy()]);
    client.pipe(server).pipe(client);
  });
  await once(balancer.listen(0, `${network}.1`), 'listening');
  const endpoint = `${network}.1:${balancer.address().port}`;

  function boot(name, bootstrapData, options = {}) {
    const address = `${network}.${machines.length + 2}`;
    const dir = join(directory, name);
    const children = [];
    const launch = ({ role, command, args, env, cwd, logFile }) => {
      const log = openSync(logFile, 'a');
      const child = spawn(command, args, { env, cwd, detached: true, stdio: ['ignore', log, log] });
      closeSync(log);
      children.push({ role, child, env });
      return child;
    };
    const onServing = async () => void backends.push(address);
    const providerID = `local://${name}`;
    const machine = {
      ...startMachine({ name, dir, address, providerID, bootstrapData, programs, launch, onServing, ...options }),
      address,
      dir,
      children,
      clientUrl: `https://${address}:2379`,
      process: (role) => children.findLast((one) => one.role === role).child,
      commandLine: (role) => readFileSync(`/proc/${machine.process(role).pid}/cmdline`, 'utf8').split('\0'),
      read: (path) => readFileSync(join(dir, path), 'utf8'),
    };
    machines.push(machine);
    return machine;
  }

  function kube(server = endpoint) {
    const parts = { clusterName: 'test', server: `https://${server}`, caCert: ca.cert, userName: 'tester' };
    const config = parseKubeConfig(renderKubeConfig({ ...parts, client: admin }));
    cleanUps.push(() => config.close());
    return new KubeClient(config, { agent: 'tester' });
  }

  function etcd(url, credentials = { caCert: etcdCa.cert, client: etcdClient }) {
    const client = new EtcdClient(url, async () => credentials);
    cleanUps.push(() => client.close());
    return client;
  }

  /** Signs an etcd machine's request, which it leaves at `voter`, and waits until it has its own certificate. */
  async function certify(machine, voter = etcd(machine.clientUrl), options?) {
    await machine.booted;
    const [, name] = /^NAME='(.*)'$/m.exec(machine.read('etc/etcd/settings.sh'));
    const request = await answerRequest(voter, { name, address: machine.address }, options);
    await vi.waitUntil(() => !existsSync(join(machine.dir, 'etc/etcd/pki/boot')), { ...SOON, interval: 20 });
    return request;
  }

  async function close() {
    for (const cleanUp of cleanUps) cleanUp();
    // A graceful stop has tests of its own, and takes seconds where a test has broken etcd.
    const stopped = machines.map((machine) => machine.stop());
    for (const { child } of machines.flatMap((machine) => machine.children)) child.kill('SIGKILL');
    await Promise.all(stopped);
    balancer.close();
    rmSync(directory, { recursive: true, force: true });
  }

  return { directory, endpoint, backends, boot, kube, etcd, certify, close };
}
