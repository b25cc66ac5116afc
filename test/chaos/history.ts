import { setTimeout as sleep } from 'node:timers/promises';
import { Etcd3 } from 'etcd3';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { startWriter } from '../../tools/sandbox/demo/writer.ts';

const REGISTER = { namespace: 'default', name: 'register' };
const PAUSE_MS = 200;

/**
 * The register only ever rises. So a read that gives less than a write or a read that had ended before it began has
 * gone back in time. Operations are `{ kind, from, to, value }`, and only those that were answered are listed.
 */
export function staleReads(operations) {
  const floor = (time) => Math.max(0, ...operations.filter(({ to }) => to < time).map(({ value }) => value));
  return operations.filter(({ kind, from, value }) => kind === 'read' && value < floor(from));
}

/** Each write raises what it read by one, and only if that is still stored. If two give one value, one was lost. */
export function overwrittenWrites(operations) {
  const writes = operations.filter(({ kind }) => kind === 'write');
  return [...Map.groupBy(writes, ({ value }) => value).values()].flatMap((alike) => alike.slice(0, -1));
}

/** One client that creates objects, two that raise a register, and two that read it. */
export async function startClients(cluster) {
  const kubeconfig = await cluster.kubeconfig();
  await cluster.workload((api) => api.create(CONFIG_MAPS, { metadata: REGISTER, data: { value: '0' } }));
  const stopWriter = startWriter(kubeconfig);
  const operations = [];
  let stopped = false;

  const timed = async (kind, request) => {
    const from = performance.now();
    const stored = await request();
    operations.push({ kind, from, to: performance.now(), value: Number(stored?.data.value ?? -1) });
    return stored;
  };
  const client = async (raises) => {
    const config = parseKubeConfig(kubeconfig);
    const api = new KubeClient(config, { agent: 'test', timeoutMs: 3000 });
    for (let turn = 1; !stopped; turn += 1) {
      try {
        const stored = await timed('read', () => api.get(CONFIG_MAPS, REGISTER));
        const data = { value: String(Number(stored.data.value) + 1) };
        if (raises) await timed('write', () => api.replace(CONFIG_MAPS, { ...stored, data }));
      } catch {
        // A request that fails promises nothing.
      }
      if (turn % 5 === 0) config.close();
      await sleep(PAUSE_MS);
    }
    config.close();
  };
  const clients = [true, true, false, false].map(client);

  return async () => {
    stopped = true;
    await Promise.all(clients);
    const created = await stopWriter();
    await timed('read', () => cluster.workload((api) => api.get(CONFIG_MAPS, REGISTER)));
    return { operations, ...created };
  };
}

/** Each member's hash of its keys, all at one revision. */
export async function hashes(cluster) {
  const { caCert, client } = await credentialsFrom(await cluster.etcdCa())();
  const credentials = {
    rootCertificate: Buffer.from(caCert),
    certChain: Buffer.from(client.cert),
    privateKey: Buffer.from(client.key),
  };
  const members = (await cluster.members()).map(
    ({ clientUrls: [hosts] }) =>
      new Etcd3({
        hosts,
        credentials,
        grpcOptions: { 'grpc.ssl_target_name_override': 'localhost', 'grpc.enable_http_proxy': 0 },
        defaultCallOptions: () => ({ deadline: Date.now() + 5000 }),
      }),
  );
  try {
    const reads = await Promise.all(members.map((etcd) => etcd.kv.range({ key: Buffer.from('any') })));
    const revision = Math.min(...reads.map(({ header }) => Number(header.revision)));
    // etcd3's own hashKV() throws.
    const replies = await Promise.all(
      members.map((etcd) => etcd.maintenance.client.exec('Maintenance', 'HashKV', { revision })),
    );
    return replies.map(({ hash, compact_revision: compacted }) => ({ hash, compacted }));
  } finally {
    for (const etcd of members) etcd.close();
  }
}
