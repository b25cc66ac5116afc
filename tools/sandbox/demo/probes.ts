import { setTimeout as sleep } from 'node:timers/promises';
import type { MemberReport } from '../../../lib/etcd/api.ts';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { CLIENT_PORT } from '../../../lib/etcd/endpoints.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import type { SandboxCluster } from './cluster.ts';

/** These functions ask the running processes directly, and don't rely on Quorate's status. */

const SAMPLE_MS = 200;

/** Returns a function that stops watching, and that returns the times at which a new leader was first seen. */
export async function watchLeader(cluster: SandboxCluster): Promise<() => Promise<number[]>> {
  const stop = new AbortController();
  const changes: number[] = [];
  let latest: MemberReport | undefined;

  const listenTo = async (host: string): Promise<void> => {
    // The CA is read for each connection, because it may be being rotated.
    const member = new EtcdClient(await cluster.urlOf(host, CLIENT_PORT), credentialsFrom(await cluster.etcdCa()));
    try {
      while (!stop.signal.aborted) {
        const report = await member.status();
        // A member that has been removed, or lags, may still name an earlier leader.
        if (report.leader === undefined || report.term < (latest?.term ?? 0)) return;
        if (latest && report.leader !== latest.leader) changes.push(Date.now());
        latest = report;
        await sleep(SAMPLE_MS);
      }
    } finally {
      member.close();
    }
  };
  const watching = (async (): Promise<void> => {
    while (!stop.signal.aborted) {
      for (const { host } of cluster.processes('etcd')) await listenTo(host).catch(() => {});
      await sleep(SAMPLE_MS);
    }
  })();
  return async () => {
    stop.abort();
    await watching;
    return changes;
  };
}

/** The versions that etcd and the API servers report, by machine name. */
export async function runningVersions(
  cluster: SandboxCluster,
): Promise<Record<'etcd' | 'kubernetes', Record<string, string>>> {
  const [ca, kubeconfig] = await Promise.all([cluster.etcdCa(), cluster.kubeconfig()]);
  const ofEtcd = async (host: string): Promise<string> => {
    const member = new EtcdClient(await cluster.urlOf(host, CLIENT_PORT), credentialsFrom(ca));
    return (await member.status().finally(() => member.close())).version;
  };
  const ofApiServer = async (host: string): Promise<string> => {
    const config = parseKubeConfig(kubeconfig);
    const server = await cluster.urlOf(host, 6443);
    config.clusters = config.clusters.map((entry) => ({ ...entry, server }));
    const reply = new KubeClient(config, { agent: 'sandbox-user' }).call<{ gitVersion: string }>('GET', '/version');
    return (await reply.finally(() => config.close())).gitVersion;
  };
  const askAll = async (role: 'etcd' | 'kube-apiserver', ask: typeof ofEtcd): Promise<Record<string, string>> =>
    Object.fromEntries(
      await Promise.all(cluster.processes(role).map(async ({ machine, host }) => [machine, await ask(host)] as const)),
    );
  return { etcd: await askAll('etcd', ofEtcd), kubernetes: await askAll('kube-apiserver', ofApiServer) };
}
