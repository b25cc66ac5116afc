import type { Owner } from '../../functions/model/world.ts';
import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import { etcdMode, specEndpoints, type ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { readRecord, RECORD_KEY } from '../../lib/api/record.ts';
import type { ConfigMap, KubeObject } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';
import { create, replace } from '../model/api-server.ts';
import { controlPlaneIn } from '../model/machine-controller.ts';
import { all, amend, find, merged, store } from '../model/objects.ts';
import { emptyState, type State } from '../model/state.ts';
import type { Live } from './live.ts';
import { seedMachine, seedTemplate, seedWorkload } from './seed-objects.ts';
import { seedSecrets, supplyEtcdSecrets, supplyReferredSecrets } from './seed-secrets.ts';
import { hasServed, seedForeignEtcd, seedServers } from './seed-servers.ts';

export type Written = Cluster | Owner;

export interface Change {
  /** In the order in which they are written, each as the API server would store it. */
  objects: Written[];
  /** The machine templates that exist afterwards, of those that any spec names. */
  templates: KubeObject[];
}

// The model numbers a KubeadmControlPlane's machines with it. This is too long to pass for one of Quorate's numbers.
const FIRST_SERIAL = 1e10;

export const isControlPlane = (object: KubeObject): object is AnyControlPlane => object.kind.endsWith('ControlPlane');

/** The model of a live cluster just after the change, and the names of the Secrets that are taken on trust. */
export async function seed(live: Live, change: Change, now: number): Promise<{ state: State; trusted: string[] }> {
  const state = { ...emptyState(now), serial: FIRST_SERIAL };
  const { cluster, controlPlane, etcdCluster, record } = live;
  const adapt = <T extends Written>(object: T): T => forModel(object, live.key.name, now);
  const owners = [cluster, controlPlane, etcdCluster].filter((object) => object !== undefined).map(adapt);
  for (const object of [...owners, ...live.backups, ...(record ? [withoutDefragmentation(record)] : [])])
    store(state, object);
  const next = change.objects.findLast(isControlPlane);
  for (const machine of live.machines) seedMachine(state, live, machine, next);
  for (const template of change.templates) seedTemplate(state, template);
  seedServers(state, live);
  const uploaded = hasServed(live) || state.nodes.length > 0;
  if (controlPlane && uploaded) seedWorkload(state, controlPlane);
  provisionCluster(state);
  await seedSecrets(state, live);

  for (const object of change.objects) write(state, adapt(object));
  provisionCluster(state);
  const written = controlPlaneIn(state);
  if (written && !isKubeadm(written) && etcdMode(written.spec) === 'unmanaged') {
    const inUse = state.servers.flatMap(({ endpoints }) => endpoints ?? []);
    seedForeignEtcd(state, [...inUse, ...specEndpoints(written.spec)]);
  }
  const specs = [written, ...all(state, ETCD_CLUSTERS), ...live.backups].map((object) => object?.spec);
  const given = isKubeadm(written) ? [] : await supplyEtcdSecrets(state, live, written);
  return { state, trusted: [...new Set([...given, ...supplyReferredSecrets(state, specs)])] };
}

function forModel<T extends Written>(object: T, cluster: string, now: number): T {
  const timeless = object.kind === CLUSTERS.kind ? object : { ...object, spec: withoutCalendar(object.spec, now) };
  // The model of a KubeadmControlPlane takes its own name for its Cluster's.
  if (isKubeadm(object))
    return merged(timeless, { metadata: { name: cluster, labels: { [LABEL.clusterName]: cluster } } });
  const named = object.kind === CLUSTERS.kind && (object as Cluster).spec?.controlPlaneRef;
  return named && isKubeadm(named) ? merged(timeless, { spec: { controlPlaneRef: { name: cluster } } }) : timeless;
}

type Timed = Partial<EtcdClusterSpec & Omit<ControlPlaneSpec, 'etcdClusterTemplate'>> & {
  etcdClusterTemplate?: { spec: Timed };
};

/** What the calendar would start is not this change's doing. And the model's clock outruns a short-lived Secret. */
function withoutCalendar<T>(given: T, now: number): T {
  const spec = structuredClone(given) as Timed;
  for (const part of [spec, spec.etcdClusterTemplate?.spec]) {
    if (Date.parse(part?.rollout?.after ?? '') > now) delete part?.rollout?.after;
    delete part?.backup?.schedule;
    delete part?.stackedEtcd?.backup?.schedule;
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

/** Through the model's webhook, which sees the earlier writes. A dry run did not. */
function write(
  state: State,
  { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec }: Written,
): void {
  const stored = find<Written>(state, { kind }, name);
  const metadata = { ...stored?.metadata, name, namespace, labels, annotations };
  if (stored) replace(state, { ...stored, metadata, spec } as Written);
  else create(state, resource(apiVersion, kind), { metadata, spec });
}

/** The infrastructure provider's part. */
function provisionCluster(state: State): void {
  const [cluster] = all(state, CLUSTERS);
  if (!cluster) return;
  const { host, port } = cluster.spec?.controlPlaneEndpoint ?? {};
  amend(state, cluster, {
    spec: { controlPlaneEndpoint: { host: host || 'api.invalid', port: port || 6443 } },
    status: { initialization: { infrastructureProvisioned: true } },
  });
}
