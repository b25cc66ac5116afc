import { explain } from '../../lib/errors.ts';
import { hasReason } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { follow, type Follower } from '../../lib/kube/follow.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import type { Logger } from '../../lib/log.ts';
import { connectRedis, redisUrl } from '../../lib/queue/redis.ts';
import type { Service } from '../cli/service.ts';
import { Doorbell } from './doorbell.ts';
import { FanIn } from './fan-in.ts';
import { SOURCES, type Source } from './sources.ts';

export interface WatcherOptions {
  kubeconfig?: string;
  redisUrl?: string;
  resyncSeconds: number;
}

interface Hub {
  fanIn: FanIn;
  ring(keys: string[]): void;
  onListed(source: Source): void;
  log: Logger;
}

export async function startWatcher(options: WatcherOptions, log: Logger): Promise<Service> {
  const url = redisUrl(options.redisUrl);
  const config = loadKubeConfig(options.kubeconfig);
  const kube = new KubeClient(config, { agent: 'quorate-watcher', timeoutMs: 30_000 });
  const redis = await connectRedis(url, 'fail', log);
  const doorbell = new Doorbell(redis, log);
  const stopping = new AbortController();
  const unlisted = new Set(SOURCES);
  const synced = Promise.withResolvers<void>();
  const hub: Hub = {
    fanIn: new FanIn(),
    // Until the Clusters are known, a ControlPlane could be taken for another cluster's.
    ring: (keys) => doorbell.ring(unlisted.size === 0 ? keys : []),
    onListed(source) {
      unlisted.delete(source);
      if (unlisted.size === 0) synced.resolve();
    },
    log,
  };
  const watches = SOURCES.map((source) =>
    follow(kube, source.resource, { labelSelector: source.labelSelector }, follower(source, hub), stopping.signal),
  );
  await synced.promise;
  const ringing = doorbell.keepRinging(() => hub.fanIn.keys(), options.resyncSeconds * 1000, stopping.signal);
  return {
    async close() {
      stopping.abort();
      redis.disconnect();
      await Promise.all([...watches, ringing]);
      config.close();
    },
  };
}

function follower(source: Source, hub: Hub): Follower<KubeObject> {
  const { kind, apiVersion } = source.resource;
  let reported: string | undefined;
  return {
    onList(objects) {
      if (reported !== undefined) hub.log.info({ kind }, 'watching again');
      reported = undefined;
      hub.ring(hub.fanIn.list(source, objects));
      hub.onListed(source);
    },
    onChange: (object) => hub.ring(hub.fanIn.change(source, object)),
    onDelete: (object) => hub.ring(hub.fanIn.delete(source, object)),
    onError(cause) {
      const missing = hasReason(cause, 'NotFound');
      const error = missing
        ? `The API server does not serve ${kind} in ${apiVersion}. Install its CRD.`
        : explain(cause);
      if (error !== reported) hub.log.warn({ kind, error }, 'watch failed');
      reported = error;
    },
  };
}
