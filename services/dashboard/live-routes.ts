import type { FastifyInstance } from 'fastify';
import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { ClusterEvents } from './cluster-events.ts';
import type { ClusterViews } from './cluster-views.ts';
import type { Failure, Pulse, Row, Timeline } from './messages.ts';
import type { QueueStatus } from './queue-status.ts';
import { stream, ifChanged, type Updates } from './event-stream.ts';

export interface Sources {
  /** Absent if the dashboard was given no management cluster. */
  kube?: KubeClient;
  views: ClusterViews;
  queue: QueueStatus;
}

const NO_CLUSTER = {
  since: Date.now(),
  error: 'It has no management cluster. Pass --kubeconfig, set KUBECONFIG, or run it in a Pod.',
};

/** The two streams that the page reads: one for the list of clusters, and one for a single cluster. */
export function addLiveRoutes(app: FastifyInstance, sources: Sources): void {
  const { kube, views, queue } = sources;
  const health = (): Omit<Pulse, 'now'> => {
    queue.refresh();
    return { ...(kube ? views.health() : { loaded: false, stale: NO_CLUSTER }), queue: queue.problem };
  };
  const endless = { exposeHeadRoute: false };
  app.get('/live', endless, (_, reply) => stream(reply, health, () => listUpdates(sources)));
  app.get<{ Params: ClusterKey }>('/live/:namespace/:name', endless, ({ params }, reply) =>
    stream(reply, health, (closed) => clusterUpdates(sources, formatKey(params), closed)),
  );
}

function listUpdates({ views, queue }: Sources): Updates {
  const failures = ifChanged<Failure[]>();
  let sent = new Map<string, ClusterView>();
  return () => {
    const current = views.all();
    const rows = [...current].filter(([key, view]) => sent.get(key) !== view).map(([, view]) => rowOf(view));
    const gone = [...sent.keys()].filter((key) => !current.has(key));
    const changed = rows.length + gone.length > 0;
    if (changed) sent = new Map(current);
    return { ...(changed && { rows, gone }), failures: failures(queue.failures) };
  };
}

function clusterUpdates({ kube, views, queue }: Sources, key: string, closed: AbortSignal): Updates {
  const events = kube && new ClusterEvents(kube, closed);
  const changed = {
    view: ifChanged<ClusterView | null>(),
    timeline: ifChanged<Timeline | undefined>(),
    failures: ifChanged<Failure[]>(),
  };
  return () => {
    const view = views.all().get(key);
    return {
      view: changed.view(view ?? null),
      timeline: changed.timeline(view && events?.timeline(view)),
      failures: changed.failures(queue.failures)?.filter(({ cluster }) => cluster === key),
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
