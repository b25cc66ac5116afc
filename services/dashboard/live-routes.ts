import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { watchBackups } from './cluster-backups.ts';
import { ClusterEvents } from './cluster-events.ts';
import type { ClusterViews } from './cluster-views.ts';
import type { RoleOf } from './login.ts';
import type { Backups, Failure, Pulse, Row, Timeline } from './messages.ts';
import type { QueueStatus } from './queue-status.ts';
import { stream, ifChanged, type Updates } from './event-stream.ts';

export interface Sources {
  /** Absent if the dashboard was given no management cluster. */
  kube?: KubeClient;
  views: ClusterViews;
  roleOf: RoleOf;
  queue: QueueStatus;
}

const NO_CLUSTER = {
  since: Date.now(),
  error: 'It has no management cluster. Pass --kubeconfig, set KUBECONFIG, or run it in a Pod.',
};

/** The two streams that the page reads: one for the list of clusters, and one for a single cluster. */
export function addLiveRoutes(app: FastifyInstance, sources: Sources): void {
  const { kube, views, queue, roleOf } = sources;
  const health = (request: FastifyRequest) => (): Omit<Pulse, 'now'> => {
    queue.refresh();
    return {
      ...(kube ? views.health() : { loaded: false, stale: NO_CLUSTER }),
      queue: queue.problem,
      mayAct: roleOf(request) === 'admin',
    };
  };
  const endless = { exposeHeadRoute: false };
  app.get('/live', endless, (request, reply) => stream(reply, health(request), () => listUpdates(sources)));
  app.get<{ Params: ClusterKey }>('/live/:namespace/:name', endless, (request, reply) =>
    stream(reply, health(request), (closed) => clusterUpdates(sources, request.params, closed)),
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

function clusterUpdates({ kube, views, queue }: Sources, params: ClusterKey, closed: AbortSignal): Updates {
  const key = formatKey(params);
  let backups: (() => Backups) | undefined;
  const events = kube && new ClusterEvents(kube, closed);
  const changed = {
    view: ifChanged<ClusterView | null>(),
    observedAt: ifChanged<number | undefined>(),
    timeline: ifChanged<Timeline | undefined>(),
    failures: ifChanged<Failure[]>(),
    backups: ifChanged<Backups | undefined>(),
  };
  return () => {
    const view = views.all().get(key);
    if (kube && view) backups ??= watchBackups(kube, view, closed);
    return {
      view: changed.view(view ?? null),
      observedAt: changed.observedAt(queue.observations.observedAt(key)),
      timeline: changed.timeline(view && events?.timeline(view)),
      failures: changed.failures(queue.failures)?.filter(({ cluster }) => cluster === key),
      backups: changed.backups(backups?.()),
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
    also: view.also,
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
