import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { pino } from 'pino';
import { vi } from 'vitest';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { layout } from '../../../tools/sandbox/layout.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { grantAccess, isServing } from '../../../tools/sandbox/management/access.ts';
import { createCredentials } from '../../../tools/sandbox/management/credentials.ts';
import * as management from '../../../tools/sandbox/management/components.ts';
import { serviceKubeconfig } from '../../../tools/sandbox/management/operator.ts';
import { claimNetwork, PORTS } from '../../../tools/sandbox/network.ts';

/** The sandbox's Redis and API server without its supervisor: no controller writes, and what is stopped stays down. */

export const REDIS_PASSWORD = 'hunter2';
export const eventually = (check) => vi.waitFor(check, { timeout: 45_000, interval: 25 });

export function memoryLog() {
  const lines = [];
  return { lines, log: pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line)) }) };
}

async function newContext() {
  const dir = mkdtempSync(join(tmpdir(), 'quorate-test-'));
  const paths = layout(dir);
  for (const path of [paths.state, paths.pki, dirname(paths.auditLog)]) mkdirSync(path, { recursive: true });
  const settings = { programs: await ensurePrograms() };
  return {
    paths,
    settings,
    network: await claimNetwork(),
    remove: () => rmSync(dir, { recursive: true, force: true }),
  };
}

function restartable({ command, args }, isReady) {
  let child, exited;
  return {
    async start() {
      child = spawn(command, args, { stdio: 'ignore', env: {} });
      exited = once(child, 'exit');
      await vi.waitUntil(isReady, { timeout: 45_000 }).catch((error) => {
        child.kill('SIGKILL');
        throw error;
      });
    },
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}

function run(command, args, input?) {
  const result = promisify(execFile)(command, args, { timeout: 30_000, maxBuffer: 2 ** 24 });
  result.child.stdin.on('error', () => {}).end(input);
  return result.then(({ stdout }) => stdout);
}

export async function startRedis() {
  const context = await newContext();
  const { host } = context.network;
  const ping = () => run(context.settings.programs.tools.redisCli, ['-h', host, '-p', `${PORTS.redis}`, 'ping']);
  const server = restartable(management.redis(context, REDIS_PASSWORD), () => ping().catch(() => false));
  await server.start();
  const remove = () => server.stop().then(context.remove);
  return { ...server, remove, url: `redis://:${REDIS_PASSWORD}@${host}:${PORTS.redis}` };
}

/** With Quorate's CRDs installed from deploy/crds. `flags` are for the API server. */
export async function startKubernetes(flags = []) {
  const context = await newContext();
  const { kubeconfig, state } = context.paths;
  const keys = await createCredentials(context);
  const { kube } = await grantAccess(context, keys.ca);
  const etcd = restartable(management.etcd(context, keys), () => true);
  const { command, args: usual } = management.apiServer(context, keys);
  const apiServer = restartable({ command, args: [...usual, ...flags] }, () => isServing(kube));
  const kubectl = (line, input?) => {
    const args = Array.isArray(line) ? line : line.split(' ');
    const own = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${state}/cache`];
    return run(context.settings.programs.tools.kubectl, [...own, ...args], input && JSON.stringify(input));
  };
  const remove = () => Promise.all([apiServer.stop(), etcd.stop()]).then(context.remove);
  try {
    await Promise.all([etcd.start(), apiServer.start()]);
    await kubectl(['create', '-f', join(import.meta.dirname, '../../../deploy/crds')]);
    await eventually(() => kubectl('get qcp,qetcd'));
  } catch (error) {
    await remove();
    throw error;
  }
  const webhook = { host: context.network.host, tlsCert: keys.webhook.cert, tlsKey: keys.webhook.key };
  const webhookKubeconfig = serviceKubeconfig(context.paths, 'webhook');
  const etcdctl = (args, input?) => {
    const endpoints = `https://${context.network.host}:${PORTS.etcd}`;
    const access = management.flags({ endpoints, cacert: keys.etcdCaFile, ...keys.etcd });
    return run(context.settings.programs.tools.etcdctl, [...access, ...args], input);
  };
  return { kubeconfig, webhookKubeconfig, caCert: keys.ca.cert, webhook, kube, kubectl, etcdctl, apiServer, remove };
}

/** For a stand-in at `server`: writes ca.crt, a serving pair for 127.0.0.1 (tls.crt, tls.key) and a kubeconfig. */
export async function credentials(server) {
  const dir = mkdtempSync(join(tmpdir(), 'quorate-test-'));
  const ca = await createCa('test-ca');
  const pair = await issueCertificate(ca, {
    commonName: 'test',
    days: 1,
    usages: ['server', 'client'],
    hosts: ['127.0.0.1'],
  });
  const kubeconfig = renderKubeConfig({ clusterName: 'test', server, caCert: ca.cert, userName: 'test', client: pair });
  const files = { 'ca.crt': ca.cert, 'tls.crt': pair.cert, 'tls.key': pair.key, kubeconfig };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  const remove = () => rmSync(dir, { recursive: true, force: true });
  return { dir, serving: pair, kubeconfig: join(dir, 'kubeconfig'), remove };
}
