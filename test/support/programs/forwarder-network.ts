import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ETCD_CLIENT_FILES } from '../../../lib/api/kubeadm-config.ts';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import { forwarderCommand, forwarderFiles, forwarderSecretData } from '../../../lib/kubeadm/etcd-forwarder.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { ETCD_ENV } from '../../../tools/sandbox/machine/image/image.ts';
import { etcdCa, etcdClient } from '../objects/machine-inputs.ts';
import { serverPair } from './etcd-member.ts';

/**
 * etcd members and control-plane machines that have only the forwarder. Each has a network namespace of its own, on a
 * bridge with no way out, so the real iptables and ss change nothing of the host.
 */

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;
const HOLD = ['sh', '-c', 'ip link set lo up && echo ready && exec cat'];

export async function createForwarderNetwork(etcdDirectory) {
  const directory = mkdtempSync(join(tmpdir(), 'quorate-forwarder-'));
  const children = [];
  let hosts = 0;

  function launch([program, ...args], env = {}) {
    // A group of its own lets `end` reach what a script has started.
    const child = spawn(program, args, { env: { PATH, ...ETCD_ENV, ...env }, detached: true });
    const started = { child, output: '', exited: once(child, 'exit'), isRunning: true, end };
    child.on('exit', () => (started.isRunning = false));
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (started.output += text));
    async function end() {
      if (started.isRunning) process.kill(-Number(child.pid), 'SIGKILL');
      await started.exited;
    }
    children.push(started);
    return started;
  }

  /** A namespace lasts for as long as this process keeps the pipe to its first process open. */
  async function namespace(unshare) {
    const holder = launch([...unshare, '--net', ...HOLD]);
    await Promise.race([once(holder.child.stdout, 'data'), holder.exited]);
    if (holder.output !== 'ready\n') throw new Error(`Can't create a network namespace: ${holder.output}`);
    const { pid } = holder.child;
    const enter = ['nsenter', `--target=${pid}`, '--user', '--net', '--preserve-credentials'];
    const run = async (command, env = {}) => {
      const options = { env: { PATH, ...env }, timeout: 300_000 };
      return (await promisify(execFile)(enter[0], [...enter.slice(1), ...command], options)).stdout;
    };
    return { pid, enter, run, sh: (script) => run(['sh', '-ec', script]) };
  }

  const hub = await namespace(['unshare', '--map-root-user']);
  await hub.sh('ip link add name bridge0 up type bridge');

  async function addHost() {
    const number = ++hosts;
    const [address, root] = [`192.0.2.${number}`, join(directory, String(number))];
    const own = await namespace([...hub.enter, 'unshare']);
    await hub.sh(`ip link add name host${number} up master bridge0 type veth peer name eth0 netns ${own.pid}`);
    await own.sh(`ip address add ${address}/24 dev eth0 && ip link set eth0 up`);
    const write = (files) => {
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(root + path), { recursive: true });
        writeFileSync(root + path, content, { mode: 0o700 });
      }
    };
    const { caFile, certFile, keyFile } = ETCD_CLIENT_FILES;
    write({ '/tls/ca': etcdCa.cert, '/tls/cert': etcdClient.cert, '/tls/key': etcdClient.key });
    write({ [caFile]: etcdCa.cert, [certFile]: etcdClient.cert, [keyFile]: etcdClient.key });
    const tls = ['--cacert', `${root}/tls/ca`, '--cert', `${root}/tls/cert`, '--key', `${root}/tls/key`];
    const curl = (url, path, body) => ['curl', '-fsSN', ...tls, `${url}/v3/${path}`, '-d', JSON.stringify(body)];
    const start = (command, env?) => launch([...own.enter, ...command], env);
    const call = async (url, path, body = {}) => JSON.parse(await own.run([...curl(url, path, body), '-m5']));
    return { ...own, address, root, write, start, call, watch: (url) => start(curl(url, 'watch', WATCH)) };
  }

  async function startEtcd(size) {
    const machines = await Promise.all(Array.from({ length: size }, addHost));
    const peer = ({ address }) => `http://${address}:2380`;
    const start = async (machine) => {
      const { address, root } = machine;
      const url = clientUrl(address);
      const { cert, key } = await serverPair({ hosts: ['localhost', '127.0.0.1', address] });
      machine.write({ '/server.crt': cert, '/server.key': key });
      const etcd = machine.start([
        join(etcdDirectory, 'etcd'),
        `--name=${address}`,
        `--data-dir=${root}/data`,
        '--listen-client-urls=https://0.0.0.0:2379',
        `--advertise-client-urls=${url}`,
        `--listen-peer-urls=${peer(machine)}`,
        `--initial-advertise-peer-urls=${peer(machine)}`,
        `--initial-cluster=${machines.map((each) => `${each.address}=${peer(each)}`).join(',')}`,
        '--client-cert-auth',
        `--trusted-ca-file=${root}/tls/ca`,
        `--cert-file=${root}/server.crt`,
        `--key-file=${root}/server.key`,
      ]);
      for (const deadline = Date.now() + 60_000; Date.now() < deadline && etcd.isRunning; await sleep(250)) {
        const { header } = await machine.call(url, 'kv/range', { key: 'AA==' }).catch(() => ({}));
        if (header)
          return { ...machine, url, etcd, id: header.member_id, clusterId: BigInt(header.cluster_id).toString(16) };
      }
      throw new Error(`etcd did not start: ${etcd.output.slice(-2000)}`);
    };
    return Promise.all(machines.map(start));
  }

  /** The machine has its bootstrap data's files. `install` runs the added command, and `serve` does what systemd would. */
  async function addMachine(list) {
    const host = await addHost();
    const data = forwarderSecretData(list);
    const files = forwarderFiles('any').map(({ path, contentFrom }) => [path, data[contentFrom.secret.key]]);
    const node = `node-${host.address}`;
    const kubelet = await issueCertificate(etcdCa, {
      commonName: `system:node:${node}`,
      organization: 'system:nodes',
      usages: ['client'],
      days: 1,
    });
    host.write({ ...Object.fromEntries(files), '/bin/systemctl': '#!/bin/sh\n' });
    const env = { QUORATE_ROOT: host.root, PATH: `${host.root}/bin:${PATH}` };
    return {
      ...host,
      node,
      env,
      install: (spec?) => host.run(['sh', '-c', forwarderCommand(spec)], env),
      serve: () => host.start(['bash', host.root + files[0][0]], env),
      joinAsNode: () => host.write({ '/var/lib/kubelet/pki/kubelet-client-current.pem': kubelet.cert + kubelet.key }),
    };
  }

  async function close() {
    await Promise.all(children.map((child) => child.end()));
    rmSync(directory, { recursive: true, force: true });
  }

  return { addHost, addMachine, startEtcd, close };
}

const WATCH = { create_request: { key: 'AA==' } };
