import { connect } from 'node:net';
import type { Ports } from '../../functions/ports.ts';
import { ConnectionCache } from '../../lib/connection-cache.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { Tunnel } from '../../lib/kube/tunnel.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';

interface Closable<T> {
  client: T;
  close(): void;
}

const IDLE_MS = 60_000;
const MAX_AGE_MS = 60 * 60_000;
const WORKLOAD_TIMEOUT_MS = 3000;
const CONNECT_TIMEOUT_MS = 1000;
const ETCD_PORT = 2379;

/** The real world, over connections that are kept between passes. */
export function livePorts(kube: KubeApi): Ports & { close(): void } {
  const workloads = new ConnectionCache<Closable<KubeApi>>(IDLE_MS, MAX_AGE_MS);
  const members = new ConnectionCache<Closable<EtcdClient>>(IDLE_MS, MAX_AGE_MS);
  return {
    kube,
    workload: ({ kubeconfig, servers }) =>
      workloads.get([kubeconfig, ...servers], () => openWorkload(kubeconfig)).client,
    etcd: (endpoint, authority) => members.get([endpoint, authority.cert], () => dial(endpoint, authority)).client,
    forwardedEtcd: ({ kubeconfig, servers }, pod, authority) =>
      members.get([kubeconfig, pod, authority.cert, ...servers], () => forward(kubeconfig, pod, authority)).client,
    isListening,
    now: Date.now,
    close() {
      workloads.close();
      members.close();
    },
  };
}

function openWorkload(kubeconfig: string): Closable<KubeApi> {
  const config = parseKubeConfig(kubeconfig);
  return { client: new KubeClient(config, { timeoutMs: WORKLOAD_TIMEOUT_MS }), close: () => config.close() };
}

function dial(endpoint: string | Promise<string>, authority: KeyPair): Closable<EtcdClient> {
  const client = new EtcdClient(endpoint, credentialsFrom(authority));
  return { client, close: () => client.close() };
}

function forward(kubeconfig: string, pod: string, authority: KeyPair): Closable<EtcdClient> {
  const tunnel = new Tunnel(parseKubeConfig(kubeconfig), { namespace: 'kube-system', pod, port: ETCD_PORT });
  const { client } = dial(
    tunnel.port.then((port) => `https://127.0.0.1:${port}`),
    authority,
  );
  const close = (): void => {
    client.close();
    tunnel.close();
  };
  return { client, close };
}

function isListening(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: CONNECT_TIMEOUT_MS });
    const answer = (listening: boolean) => (): void => {
      socket.destroy();
      resolve(listening);
    };
    socket.on('connect', answer(true)).on('timeout', answer(false)).on('error', answer(false));
  });
}
