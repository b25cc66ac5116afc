import { connect } from 'node:net';
import type { Clients, WorkloadAccess } from '../../functions/clients.ts';
import { ConnectionCache } from '../../lib/cache/connections.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { memberPki } from '../../lib/etcd/member-pki.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { withCachedContracts } from '../../lib/kube/contract.ts';
import { environmentProxy } from '../../lib/kube/proxy-settings.ts';
import { certificateReader } from './certificate-expiry.ts';
import { WorkloadConnections } from './workload-connections.ts';

const LIFE = { idleMs: 60_000, maxAgeMs: 60 * 60_000 };
// These bound a worker's memory. With more clusters than this, a reconcile usually has to connect.
const KEPT_WORKLOADS = 64;
const KEPT_MEMBERS = 4 * KEPT_WORKLOADS;
const CONNECT_TIMEOUT_MS = 1000;

/** The clients that a worker uses. Their connections are kept open between reconciles. */
export function liveClients(kube: KubeApi): Omit<Clients, 'startTask'> & { close(): void } {
  const defaultProxy = environmentProxy(process.env);
  const workloads = new ConnectionCache<WorkloadConnections>({ ...LIFE, size: KEPT_WORKLOADS });
  const members = new ConnectionCache<EtcdClient>({ ...LIFE, size: KEPT_MEMBERS });
  const workloadOf = ({ kubeconfig, servers }: WorkloadAccess): WorkloadConnections =>
    workloads.get([kubeconfig], () => new WorkloadConnections(kubeconfig, defaultProxy)).setServers(servers);
  return {
    kube: withCachedContracts(kube),
    workload: (access) => workloadOf(access).api,
    etcd: (endpoint, ca) => members.get([endpoint, ca.cert], () => new EtcdClient(endpoint, credentialsFrom(ca))),
    forwardedEtcd: (access, target, ca) => workloadOf(access).member(target, ca),
    memberPki,
    probePort,
    servedUntil: certificateReader((access) => workloadOf(access).api.config),
    // The S3 client is large, and most reconciles never need it.
    storage: async (access) => (await import('../../lib/backup/store.ts')).openStore(access),
    repeat: (ms, action) => setInterval(action, ms).unref(),
    now: Date.now,
    close() {
      workloads.close();
      members.close();
    },
  };
}

function probePort(host: string, port: number): ReturnType<Clients['probePort']> {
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
