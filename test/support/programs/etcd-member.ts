import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { noop } from 'cockatiel';
import { Etcd3 } from 'etcd3';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { ETCD_ENV } from '../../../tools/sandbox/machine/image/image.ts';
import { etcdCa, etcdClient } from '../objects/machine-inputs.ts';

const START_TIMEOUT_MS = 60_000;

export const serverPair = (request = {}, issuer = etcdCa) =>
  issueCertificate(issuer, {
    commonName: 'member',
    usages: ['server', 'client'],
    hosts: ['localhost'],
    days: 1,
    ...request,
  });

export const newestOfEachMinor = (programs) => [
  ...new Map(Object.keys(programs.etcd).map((version) => [version.split('.', 2).join('.'), version])).values(),
];

export async function backUp(etcd, store, path, options?) {
  const { clusterId, id: memberId, version: etcdVersion, revision } = await etcd.status();
  const facts = {
    cluster: 'default/test',
    clusterId,
    memberId,
    etcdVersion,
    revision,
    takenAt: new Date().toISOString(),
  };
  const { signal } = new AbortController();
  return store.save(path, etcd.snapshot(signal), facts, signal, options);
}

/** For reading and writing keys, which Quorate's own client doesn't do. */
export function keyValueClient(url, { caCert, client } = { caCert: etcdCa.cert, client: etcdClient }) {
  const [rootCertificate, certChain, privateKey] = [caCert, client.cert, client.key].map((pem) => Buffer.from(pem));
  return new Etcd3({
    hosts: url,
    faultHandling: { global: noop, host: () => noop },
    credentials: { rootCertificate, certChain, privateKey },
    grpcOptions: { 'grpc.enable_http_proxy': 0, 'grpc.ssl_target_name_override': 'localhost' },
    defaultCallOptions: ({ isStream }) => (isStream ? {} : { deadline: Date.now() + 60_000 }),
  });
}

export const randomHost = () => `127.${randomInt(250, 255)}.${randomInt(256)}.${randomInt(2, 255)}`;

/** A cluster of one with no machine around it. `serve` changes the certificate that new connections get. */
export async function startEtcdMember(programDirectory, flags = [], host = randomHost()) {
  const directory = mkdtempSync(join(tmpdir(), 'quorate-etcd-'));
  const at = (name) => join(directory, name);
  const serve = ({ cert, key }) => {
    writeFileSync(at('server.crt'), cert);
    writeFileSync(at('server.key'), key);
  };
  serve(await serverPair());
  writeFileSync(at('ca.crt'), etcdCa.cert);
  const [url, peerUrl] = [`https://${host}:2379`, `http://${host}:2380`];
  const args = [
    `--data-dir=${at('data')}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--client-cert-auth',
    `--trusted-ca-file=${at('ca.crt')}`,
    `--cert-file=${at('server.crt')}`,
    `--key-file=${at('server.key')}`,
    ...flags,
  ];
  const child = spawn(join(programDirectory, 'etcd'), args, { env: ETCD_ENV, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const clients = [];
  const connect = () => {
    clients.push(new EtcdClient(url, async () => ({ caCert: etcdCa.cert, client: etcdClient })));
    return clients.at(-1);
  };
  const [etcd, keys] = [connect(), keyValueClient(url)];

  async function stop() {
    for (const client of [...clients, keys]) client.close();
    child.kill('SIGKILL');
    await exited;
    rmSync(directory, { recursive: true, force: true });
  }

  for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(50)) {
    try {
      await etcd.proveQuorum();
      return { host, url, directory, etcd, keys, connect, serve, stop, child };
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue;
      await stop();
      throw error;
    }
  }
}
