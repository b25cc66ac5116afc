import type { Reporter } from '../../functions/model/world.ts';
import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import type { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { etcdEndpointsOf, isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { readRecord, RECORD_KEY } from '../../lib/api/record.ts';
import type { ConfigMap, KubeObject } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';
import { create, replace } from '../model/api-server.ts';
import { controlPlaneIn } from '../model/machine-controller.ts';
import { all, amend, find, merged, store } from '../model/objects.ts';
import { emptyState, type State } from '../model/state.ts';
import { hasUnmanagedEtcd, type Live } from './live.ts';
import { loadCertificates } from './load-certificates.ts';
import { loadForwarders } from './load-forwarders.ts';
import { loadMachine, loadTemplate, loadWorkload } from './load-objects.ts';
import { loadClusterInfo, supplyNewKeys } from './load-rotations.ts';
import { loadSecrets, supplyEtcdSecrets, supplyReferredSecrets } from './load-secrets.ts';
import { hasServed, loadUnmanagedEtcd, loadServers } from './load-servers.ts';

export type Written = Cluster | Reporter;

export interface Change {
  /** In the order in which they are written, each as the API server would store it. */
  objects: Written[];
  /** The machine templates that exist afterwards, of those that any spec names. */
  templates: KubeObject[];
}

// The model numbers a KubeadmControlPlane's machines by its serial. One this large can't be mistaken for Quorate's.
const FIRST_SERIAL = 1e10;

export const isControlPlane = (object: KubeObject): object is AnyControlPlane => object.kind.endsWith('ControlPlane');

/** Builds the model of a live cluster just after the change. `trusted` names the Secrets that are assumed to exist. */
export async function loadModel(live: Live, change: Change, now: number): Promise<{ state: State; trusted: string[] }> {
  const state = { ...emptyState(now), serial: FIRST_SERIAL };
  const { cluster, controlPlane, etcdCluster, maintenance, record } = live;
  const adapt = <T extends Written>(object: T): T => forModel(object, live.key.name, now);
  const owners = [cluster, controlPlane, etcdCluster, maintenance].filter((object) => object !== undefined).map(adapt);
  for (const object of [...owners, ...live.backups, ...(record ? [withoutDefragmentation(record)] : [])])
    store(state, object);
  const next = change.objects.findLast(isControlPlane);
  for (const machine of live.machines) loadMachine(state, live, machine, next);
  for (const template of change.templates) loadTemplate(state, template);
  loadServers(state, live);
  loadCertificates(state, live);
  const uploaded = hasServed(live) || state.nodes.length > 0;
  if (controlPlane && uploaded) loadWorkload(state, controlPlane);
  provisionCluster(state);
  await loadSecrets(state, live);
  await loadForwarders(state, live);
  if (uploaded) loadClusterInfo(state, live);

  for (const object of change.objects) write(state, adapt(object));
  provisionCluster(state);
  const written = controlPlaneIn(state);
  const trusted = await supplyNewKeys(state, live);
  if (hasUnmanagedEtcd(written)) {
    const inUse = state.servers.flatMap(({ endpoints }) => endpoints ?? []);
    loadUnmanagedEtcd(state, [...inUse, ...etcdEndpointsOf(written)]);
    trusted.push(...(await supplyEtcdSecrets(state, live)));
  }
  const specs = [written, ...all(state, ETCD_CLUSTERS), ...all(state, ETCD_MAINTENANCES), ...live.backups].map(
    (object) => object?.spec,
  );
  return { state, trusted: [...new Set([...trusted, ...supplyReferredSecrets(state, specs)])] };
}

function forModel<T extends Written>(object: T, cluster: string, now: number): T {
  const unscheduled = object.kind === CLUSTERS.kind ? object : { ...object, spec: withoutSchedules(object.spec, now) };
  // The model assumes that a KubeadmControlPlane has the name of its Cluster.
  if (isKubeadm(object))
    return merged(unscheduled, { metadata: { name: cluster, labels: { [LABEL.clusterName]: cluster } } });
  const named = object.kind === CLUSTERS.kind && (object as Cluster).spec?.controlPlaneRef;
  return named && isKubeadm(named)
    ? merged(unscheduled, { spec: { controlPlaneRef: { name: cluster } } })
    : unscheduled;
}

type Timed = Partial<EtcdClusterSpec & Omit<ControlPlaneSpec, 'etcdClusterTemplate'>> & {
  etcdClusterTemplate?: { spec: Timed };
};

/** Scheduled work is not caused by this change. Lifetimes go too, since the model's clock would outrun a short one. */
function withoutSchedules<T>(given: T, now: number): T {
  const spec = structuredClone(given) as Timed;
  for (const part of [spec, spec.etcdClusterTemplate?.spec]) {
    if (Date.parse(part?.rollout?.after ?? '') > now) delete part?.rollout?.after;
    delete part?.backup?.schedule;
    delete part?.stackedEtcd?.backup?.schedule;
    delete part?.maintenanceWindow;
    delete part?.certificates;
    delete part?.kubeconfig;
  }
  return spec as T;
}

/** The model's members have no data, so a defragmentation is taken to have ended. */
function withoutDefragmentation(stored: ConfigMap): ConfigMap {
  const { record, problem } = readRecord(stored);
  const idle = JSON.stringify(merged(record, { etcd: { space: null }, controlPlane: { space: null } }));
  return problem === undefined ? { ...stored, data: { [RECORD_KEY]: idle } } : stored;
}

/** Writes through the model's webhook, which sees the earlier writes of this change. The dry run did not. */
function write(
  state: State,
  { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec }: Written,
): void {
  const stored = find<Written>(state, { kind }, name);
  const metadata = { ...stored?.metadata, name, namespace, labels, annotations };
  if (stored) replace(state, { ...stored, metadata, spec } as Written);
  else create(state, resource(apiVersion, kind), { metadata, spec });
}

/** Does what the infrastructure provider would. */
function provisionCluster(state: State): void {
  const [cluster] = all(state, CLUSTERS);
  if (!cluster) return;
  const { host, port } = cluster.spec?.controlPlaneEndpoint ?? {};
  amend(state, cluster, {
    spec: { controlPlaneEndpoint: { host: host || 'api.invalid', port: port || 6443 } },
    status: { initialization: { infrastructureProvisioned: true } },
  });
}
