import { connect } from 'node:net';
import type { Ports } from '../../functions/ports.ts';
import { ConnectionCache } from '../../lib/connection-cache.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { ForwardedEtcdClient } from '../../lib/etcd/forwarded.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { certificateReader } from './served.ts';

interface Workload {
  client: KubeApi;
  close(): void;
}

const IDLE_MS = 60_000;
const MAX_AGE_MS = 60 * 60_000;
const WORKLOAD_TIMEOUT_MS = 3000;
const CONNECT_TIMEOUT_MS = 1000;

/** The real world, over connections that are kept between passes. */
export function livePorts(kube: KubeApi): Omit<Ports, 'startTask'> & { close(): void } {
  const workloads = new ConnectionCache<Workload>(IDLE_MS, MAX_AGE_MS);
  const members = new ConnectionCache<EtcdClient>(IDLE_MS, MAX_AGE_MS);
  return {
    kube,
    workload: ({ kubeconfig, servers }) =>
      workloads.get([kubeconfig, ...servers], () => openWorkload(kubeconfig)).client,
    etcd: (endpoint, authority) =>
      members.get([endpoint, authority.cert], () => new EtcdClient(endpoint, credentialsFrom(authority))),
    forwardedEtcd: ({ kubeconfig, servers }, pod, authority) =>
      members.get(
        [kubeconfig, pod, authority.cert, ...servers],
        () => new ForwardedEtcdClient(parseKubeConfig(kubeconfig), pod, credentialsFrom(authority)),
      ),
    knock,
    servedUntil: certificateReader(),
    // The S3 client is large, and most passes never need it.
    storage: async (access) => (await import('../../lib/backup/store.ts')).openStore(access),
    repeat: (ms, action) => setInterval(action, ms).unref(),
    now: Date.now,
    close() {
      workloads.close();
      members.close();
    },
  };
}

function openWorkload(kubeconfig: string): Workload {
  const config = parseKubeConfig(kubeconfig);
  return { client: new KubeClient(config, { timeoutMs: WORKLOAD_TIMEOUT_MS }), close: () => config.close() };
}

function knock(host: string, port: number): ReturnType<Ports['knock']> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: CONNECT_TIMEOUT_MS });
    const answer = (result: 'open' | 'refused' | 'silent'): void => {
      socket.destroy();
      resolve(result);
    };
    socket
      .on('connect', () => answer('open'))
      .on('timeout', () => answer('silent'))
      .on('error', ({ code }: NodeJS.ErrnoException) => answer(code === 'ECONNREFUSED' ? 'refused' : 'silent'));
  });
}
