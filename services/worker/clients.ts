import { connect } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { Clients, WorkloadAccess } from '../../functions/clients.ts';
import { ConnectionCache, IDLE_MS } from '../../lib/cache/connections.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { memberPki } from '../../lib/etcd/member-pki.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { withCachedContracts } from '../../lib/kube/contract.ts';
import { environmentProxy, type DefaultProxy } from '../../lib/kube/proxy-settings.ts';
import { certificateReader } from './certificate-expiry.ts';
import { WorkloadConnections } from './workload-connections.ts';

// These bound a worker's memory. A cluster's connections take up to 1 MB.
const KEPT_CLUSTERS = 512;
const KEPT_FOR_ONE = { workloads: 2, members: 32 };
const KEPT_FOR_THE_REST = { workloads: 64, members: 256 };
const CONNECT_TIMEOUT_MS = 1000;

type Connections = Pick<Clients, 'workload' | 'etcd' | 'forwardedEtcd'>;

export interface LiveClients extends Omit<Clients, 'startTask'> {
  /**
   * Connections that are kept for this cluster alone. Once too many clusters have theirs, the rest share some. Probes go
   * in rounds, so making room would close every connection before its next use.
   */
  connectionsOf(key: string): Connections;
  forget(key: string): void;
  close(): void;
}

/** The clients that a worker uses. Their connections are kept open between reconciles. */
export function liveClients(kube: KubeApi): LiveClients {
  const defaultProxy = environmentProxy(process.env);
  const shared = keepConnections(KEPT_FOR_THE_REST, defaultProxy);
  const own = new LRUCache<string, typeof shared>({
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (kept) => kept.close(),
  });
  return {
    ...shared.connections,
    connectionsOf(key) {
      if (!own.has(key) && own.size < KEPT_CLUSTERS) own.set(key, keepConnections(KEPT_FOR_ONE, defaultProxy));
      return (own.get(key) ?? shared).connections;
    },
    forget: (key) => void own.delete(key),
    kube: withCachedContracts(kube),
    memberPki,
    probePort,
    servedUntil: certificateReader((access) => shared.workloadOf(access).api.config),
    // The S3 client is large, and most reconciles never need it.
    storage: async (access) => (await import('../../lib/backup/store.ts')).openStore(access),
    repeat: (ms, action) => setInterval(action, ms).unref(),
    now: Date.now,
    close() {
      shared.close();
      own.clear();
    },
  };
}

function keepConnections(
  sizes: { workloads: number; members: number },
  defaultProxy?: DefaultProxy,
): { connections: Connections; workloadOf(access: WorkloadAccess): WorkloadConnections; close(): void } {
  const workloads = new ConnectionCache<WorkloadConnections>({ size: sizes.workloads });
  const members = new ConnectionCache<EtcdClient>({ size: sizes.members });
  const workloadOf = ({ kubeconfig, servers }: WorkloadAccess): WorkloadConnections =>
    workloads.get([kubeconfig], () => new WorkloadConnections(kubeconfig, defaultProxy)).setServers(servers);
  return {
    connections: {
      workload: (access) => workloadOf(access).api,
      etcd: (endpoint, ca) => members.get([endpoint, ca.cert], () => new EtcdClient(endpoint, credentialsFrom(ca))),
      forwardedEtcd: (access, target, ca) => workloadOf(access).member(target, ca),
    },
    workloadOf,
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
