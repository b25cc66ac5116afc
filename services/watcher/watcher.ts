import { hostname } from 'node:os';
import { explain } from '../../lib/process/errors.ts';
import { hasReason } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { PooledKubeConfig } from '../../lib/kube/pooled-config.ts';
import { follow, type Follower } from '../../lib/kube/follow.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { Election } from '../../lib/kube/lease.ts';
import type { Logger } from '../../lib/process/log.ts';
import { Registry } from '../../lib/process/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis, measureConnection } from '../../lib/queue/redis.ts';
import type { Service } from '../lifecycle/service.ts';
import { Doorbell } from './enqueuer.ts';
import { FanIn } from './cluster-index.ts';
import { ClusterGauges, measureQueues, measureWatcher, type WatcherState } from './gauges.ts';
import { SOURCES, type Source } from './watched-kinds.ts';

export interface WatcherOptions extends RedisSettings {
  kubeconfig?: string;
  namespace?: string;
  resyncSeconds: number;
  /** Without one, this watcher always leads. */
  lease?: { namespace: string; name: string };
  leaseSeconds: number;
  leaseIdentity?: string;
  webhookSecret?: { namespace: string; name: string };
}

interface Hub {
  fanIn: FanIn;
  gauges: ClusterGauges;
  state: WatcherState;
  doorbell: Doorbell;
  log: Logger;
}

const AGENT = 'quorate-watcher';
const CERTIFICATE_CHECK_SECONDS = 10;

/** A watcher that stands by watches too, so that it can take over with nothing to load. */
export async function startWatcher(options: WatcherOptions, log: Logger, registry = new Registry()): Promise<Service> {
  const config = loadKubeConfig(options.kubeconfig);
  const kube = new KubeClient(config, { agent: AGENT, timeoutMs: 30_000 });
  const stopping = new AbortController();
  const { signal } = stopping;
  const fanIn = new FanIn();
  const state: WatcherState = { leading: false, failing: new Set(), keys: () => fanIn.keys() };
  measureWatcher(registry, state);
  // First, because the webhook must not depend on Redis.
  const keeping = keepCertificate(options, kube, log, signal);

  const redis = await connectRedis(options, 'fail', log);
  measureConnection(registry, redis);
  measureQueues(registry, redis, state);
  const hub = { fanIn, state, gauges: new ClusterGauges(registry, state), doorbell: new Doorbell(redis, log), log };
  const watches = SOURCES.map((source) => {
    const listed = Promise.withResolvers<void>();
    const selection = { namespace: options.namespace || undefined, labelSelector: source.labelSelector };
    const ended = follow(kube, source.resource, selection, follower(source, hub, listed.resolve), signal);
    return { listed: listed.promise, ended };
  });
  // Until the Clusters are known, a ControlPlane could be taken for another cluster's.
  await Promise.all(watches.map(({ listed }) => listed));

  const lead = async (term: AbortSignal): Promise<void> => {
    state.leading = true;
    await hub.doorbell.keepRinging(state.keys, options.resyncSeconds * 1000, term);
    state.leading = false;
  };
  const leading = election(options, config, log)?.run(lead, signal) ?? lead(signal);
  return {
    async close() {
      stopping.abort();
      redis.disconnect();
      await Promise.all([...watches.map(({ ended }) => ended), leading, keeping]);
      config.close();
    },
  };
}

async function keepCertificate(
  options: WatcherOptions,
  kube: KubeClient,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  if (!options.webhookSecret) return;
  // The X.509 library is slow to load.
  const { CertificateKeeper } = await import('./webhook-certificate.ts');
  const checkMs = Math.min(options.resyncSeconds, CERTIFICATE_CHECK_SECONDS) * 1000;
  await new CertificateKeeper(kube, options.webhookSecret, log).run(checkMs, signal);
}

function election(options: WatcherOptions, config: PooledKubeConfig, log: Logger): Election | undefined {
  const { lease, leaseSeconds: seconds, leaseIdentity: identity = `${hostname()}-${process.pid}` } = options;
  if (!lease) return undefined;
  const kube = new KubeClient(config, { agent: AGENT, timeoutMs: Math.ceil((seconds * 1000) / 5) });
  return new Election(kube, { lease, identity, seconds }, log);
}

function follower(source: Source, hub: Hub, onListed: () => void): Follower<KubeObject> {
  const { fanIn, gauges, state, doorbell, log } = hub;
  const { kind, apiVersion } = source.resource;
  // A new leader starts by queueing every cluster, so nothing that it let pass before is lost.
  const ring = (keys: string[]): void => doorbell.ring(state.leading ? keys : []);
  let reported: string | undefined;
  const onList = (objects: KubeObject[]): void => {
    if (state.failing.delete(source)) log.info({ kind }, 'watching again');
    reported = undefined;
    ring(fanIn.list(source, objects));
    gauges.list(source, objects);
    onListed();
  };
  return {
    onList,
    onChange(object) {
      ring(fanIn.change(source, object));
      gauges.change(source, object);
    },
    onDelete(object) {
      ring(fanIn.delete(source, object));
      gauges.delete(source, object);
    },
    onError(cause) {
      const missing = hasReason(cause, 'NotFound');
      if (missing && source.optional) return onList([]);
      const error = missing
        ? `The API server does not serve ${kind} in ${apiVersion}. Install its CRD.`
        : explain(cause);
      if (error !== reported) log.warn({ kind, error }, 'watch failed');
      reported = error;
      state.failing.add(source);
    },
  };
}
