import { hostname } from 'node:os';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { PooledKubeConfig } from '../../lib/kube/pooled-config.ts';
import { Election } from '../../lib/kube/lease.ts';
import type { Logger } from '../../lib/process/log.ts';
import { Registry } from '../../lib/process/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis, measureConnection } from '../../lib/queue/redis.ts';
import type { Service } from '../lifecycle/service.ts';
import { Enqueuer } from './enqueuer.ts';
import { ClusterIndex } from './cluster-index.ts';
import { measureClusters, measureObservations, measureQueues, measureWatcher, type WatcherState } from './gauges.ts';
import { watchRolloutPolicies } from './rollout-policies.ts';
import { StaleMarker } from './stale-marker.ts';

export interface WatcherOptions extends RedisSettings {
  kubeconfig?: string;
  namespace?: string;
  watchFilter?: string;
  resyncSeconds: number;
  /** Without a Lease, this watcher always leads. */
  lease?: { namespace: string; name: string };
  leaseSeconds: number;
  leaseIdentity?: string;
  webhookSecret?: { namespace: string; name: string };
}

const AGENT = 'quorate-watcher';
const CERTIFICATE_CHECK_SECONDS = 10;

/** A standby watches too, so that it can take over without listing anything. */
export async function startWatcher(options: WatcherOptions, log: Logger, registry = new Registry()): Promise<Service> {
  const config = loadKubeConfig(options.kubeconfig);
  const kube = new KubeClient(config, { agent: AGENT, timeoutMs: 30_000 });
  const stopping = new AbortController();
  const { signal } = stopping;
  // A standby enqueues nothing. That loses no change, because a new leader starts by enqueueing every cluster.
  const index = new ClusterIndex(
    (keys) => state.leading && enqueuer.enqueue(keys),
    options.watchFilter,
    (key, kind, mark) => state.leading && enqueuer.mark(key, kind, mark),
  );
  const state: WatcherState = { leading: false, index };
  measureWatcher(registry, state);
  // This starts before the connection to Redis, because the webhook must work without Redis.
  const renewing = renewCertificate(options, kube, log, signal);

  const redis = await connectRedis(options, 'fail', log);
  const namespace = options.namespace || undefined;
  const isWatching = (): boolean => index.caches.values().every(({ failure }) => !failure);
  const enqueuer: Enqueuer = new Enqueuer(redis, { namespace, watchFilter: options.watchFilter, isWatching }, log);
  measureConnection(registry, redis);
  measureQueues(registry, redis, state);
  measureClusters(registry, state);
  const marker = new StaleMarker(redis, kube, index, log);
  measureObservations(registry, marker.observations, state);
  // Until the Clusters are listed, a ControlPlane could be assigned to the wrong cluster.
  await Promise.all([...index.caches.values()].map((cache) => cache.start(kube, signal, { namespace, log })));
  // They have no namespace. Without this watch, a cluster still finds a free place at its next probe.
  const policies = watchRolloutPolicies(() => state.leading && enqueuer.enqueue(index.keysWaitingForTurn()));
  void policies.start(kube, signal, { log });

  const lead = async (term: AbortSignal): Promise<void> => {
    state.leading = true;
    // A slow write of the marker's must not delay the end of the term.
    void marker.run(term);
    await enqueuer.run(() => index.keysWithWork(), options.resyncSeconds * 1000, term);
    state.leading = false;
  };
  const leading = election(options, config, log)?.run(lead, signal) ?? lead(signal);
  return {
    async close() {
      stopping.abort();
      redis.disconnect();
      await Promise.all([leading, renewing]);
      config.close();
    },
  };
}

async function renewCertificate(
  options: WatcherOptions,
  kube: KubeClient,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  if (!options.webhookSecret) return;
  // The X.509 library is slow to load.
  const { CertificateRenewer } = await import('./webhook-certificate.ts');
  const checkMs = Math.min(options.resyncSeconds, CERTIFICATE_CHECK_SECONDS) * 1000;
  await new CertificateRenewer(kube, options.webhookSecret, log).run(checkMs, signal);
}

function election(options: WatcherOptions, config: PooledKubeConfig, log: Logger): Election | undefined {
  const { lease, leaseSeconds: seconds, leaseIdentity: identity = `${hostname()}-${process.pid}` } = options;
  if (!lease) return undefined;
  const kube = new KubeClient(config, { agent: AGENT, timeoutMs: Math.ceil((seconds * 1000) / 5) });
  return new Election(kube, { lease, identity, seconds }, log);
}
