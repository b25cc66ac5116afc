import type { FastifyInstance } from 'fastify';
import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { ClusterEvents } from './cluster-events.ts';
import type { Fleet } from './cluster-views.ts';
import type { Failure, Pulse, Row, Timeline } from './messages.ts';
import type { QueueNews } from './queue-status.ts';
import { stream, unlessSent, type News } from './event-stream.ts';

export interface Sources {
  /** Absent if the dashboard was given no management cluster. */
  kube?: KubeClient;
  fleet: Fleet;
  queue: QueueNews;
}

const NO_CLUSTER = {
  since: Date.now(),
  error: 'It has no management cluster. Pass --kubeconfig, set KUBECONFIG, or run it in a Pod.',
};

/** The two streams that the page reads: the fleet, and one cluster. */
export function serveLive(app: FastifyInstance, sources: Sources): void {
  const { kube, fleet, queue } = sources;
  const health = (): Omit<Pulse, 'now'> => {
    queue.refresh();
    return { ...(kube ? fleet.health() : { loaded: false, stale: NO_CLUSTER }), queue: queue.trouble };
  };
  const endless = { exposeHeadRoute: false };
  app.get('/live', endless, (_, reply) => stream(reply, health, () => fleetNews(sources)));
  app.get<{ Params: ClusterKey }>('/live/:namespace/:name', endless, ({ params }, reply) =>
    stream(reply, health, (closed) => clusterNews(sources, formatKey(params), closed)),
  );
}

function fleetNews({ fleet, queue }: Sources): News {
  const failures = unlessSent<Failure[]>();
  let sent = new Map<string, ClusterView>();
  return () => {
    const views = fleet.views();
    const rows = [...views].filter(([key, view]) => sent.get(key) !== view).map(([, view]) => rowOf(view));
    const gone = [...sent.keys()].filter((key) => !views.has(key));
    const changed = rows.length + gone.length > 0;
    if (changed) sent = new Map(views);
    return { ...(changed && { rows, gone }), failures: failures(queue.failures) };
  };
}

function clusterNews({ kube, fleet, queue }: Sources, key: string, closed: AbortSignal): News {
  const events = kube && new ClusterEvents(kube, closed);
  const fresh = {
    view: unlessSent<ClusterView | null>(),
    timeline: unlessSent<Timeline | undefined>(),
    failures: unlessSent<Failure[]>(),
  };
  return () => {
    const view = fleet.views().get(key);
    return {
      view: fresh.view(view ?? null),
      timeline: fresh.timeline(view && events?.timeline(view)),
      failures: fresh.failures(queue.failures)?.filter(({ cluster }) => cluster === key),
    };
  };
}

function rowOf(view: ClusterView): Row {
  const { namespace, name, state, rank, summary, mode, quorum, lastBackup, controlPlane, waits, warnings } = view;
  const cause = [...waits, ...warnings].find(({ message }) => message === summary) ?? waits[0];
  return {
    key: formatKey(view),
    namespace,
    name,
    state,
    rank,
    summary,
    mode,
    quorum,
    lastBackup,
    reason: cause?.reason,
    since: cause?.since,
    controlPlane: controlPlane && { ready: controlPlane.ready, desired: controlPlane.desired },
    apiServers: view.apiServers.map(({ version }) => ({ version })),
    members: view.members.map(({ role, healthy, version }) => ({ role, healthy, version })),
  };
}
