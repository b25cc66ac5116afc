import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { withoutState } from '../../functions/features/backup/effects/resources.ts';
import { storedKeys } from '../../functions/features/backup/effects/stored-keys.ts';
import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import { parseKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONTROL_PLANES, etcdMode, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { isKubeadm, KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import type { BackupPolicy, BackupStorage } from '../../lib/api/maintenance.ts';
import { ANNOTATION, forwarderSecretName, HOLD, LABEL } from '../../lib/api/names.ts';
import { isOlder } from '../../lib/api/versions.ts';
import { inheritedWatchFilter } from '../../lib/api/watch-filter.ts';
import type { ResourceList, VerifiedBackup } from '../../lib/backup/api.ts';
import type { AnyObject, KubeObject, Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { isMapping, valueAt } from '../../lib/manifests/values.ts';
import { UserError } from '../../lib/process/errors.ts';

/** Turns the objects in a backup into those of a new cluster that starts from it. It does no I/O. */

export interface RecoveryInput {
  found: { path: string; facts: VerifiedBackup };
  /** The objects that the backup holds, if it holds any. */
  resources?: ResourceList;
  /** These replace the backup's objects of the same kind and name, or are added to them. */
  written: KubeObject[];
  storage: BackupStorage;
  storageSecrets: Secret[];
  /** `Latest`, or a time. */
  replayTo: string;
  /** The version of Kubernetes that last wrote the data. */
  version?: string;
}

export interface Recovery {
  key: ClusterKey;
  storageSecrets: Secret[];
  backup: EtcdBackup;
  /** In the order of their creation. The Cluster is last, because no controller acts on the others without it. */
  objects: AnyObject[];
  cluster: Cluster;
  /** What a person should know about these objects, as sentences. */
  notes: string[];
}

/** The part of a spec that says how etcd starts and is backed up. */
interface EtcdSettings {
  initialBackup?: string;
  backup?: BackupPolicy;
  adopt?: unknown;
}

/** Other kinds, such as Secrets and templates, come first. A control plane comes after whatever gives it its data. */
const ORDER = [ETCD_CLUSTERS, ETCD_MAINTENANCES, CONTROL_PLANES, KUBEADM_CONTROL_PLANES, CLUSTERS].map(
  ({ kind }) => kind,
);

export const titleOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`;

export function planRecovery(input: RecoveryInput): Recovery {
  const { found, resources, storage, replayTo } = input;
  const key = parseKey(found.facts.cluster);
  const placed = <T extends KubeObject>(object: T): T => inNamespace(object, key.namespace);
  const objects = chooseObjects(input).map(placed);
  const cluster = onlyCluster(objects, key, resources);
  requireOneOfEach(objects);
  const name = `${key.name}-recovery-${hash('sha256', `${found.path} ${replayTo}`).slice(0, 8)}`;
  const { owner, settings } = etcdSettingsIn(objects, key);
  const notes = (resources?.missing ?? []).map((sentence) => `The backup is incomplete. ${sentence}`);

  settings.initialBackup = name;
  // The etcd that was once adopted is gone.
  delete settings.adopt;
  // A storage that a person has written stays. It may be encrypted, whereas the one that is read from is not.
  const isWritten = input.written.some((each) => titleOf(each) === titleOf(owner));
  if (settings.backup && !isWritten && !isDeepStrictEqual(settings.backup.storage, storage)) {
    settings.backup.storage = storage;
    notes.push('New backups will go to the storage that you gave, which differs from the one in the spec.');
  }
  const { spec } = objects.find((each) => each.kind === cluster.spec?.controlPlaneRef?.kind) ?? {};
  if (spec && input.version !== undefined && isOlder(String(spec['version']), input.version)) {
    spec['version'] = input.version;
    notes.push(`The control plane gets version ${input.version}, because an older API server may not read the data.`);
  }
  if (cluster.spec?.topology) {
    delete cluster.spec.topology;
    for (const { metadata } of objects) delete metadata.labels?.['topology.cluster.x-k8s.io/owned'];
    notes.push('The Cluster comes back without spec.topology, because the backup does not hold its ClusterClass.');
  }
  for (const object of objects.filter((each) => belongsToOneCluster(each, cluster))) {
    const annotations = (object.metadata.annotations ??= {});
    annotations[ANNOTATION.recoveredFrom] = name;
    // Otherwise its controller would generate CAs and start an empty etcd, as soon as any other pause is lifted.
    if (isKubeadm(object)) annotations[ANNOTATION.paused] = HOLD;
    if ((annotations[ANNOTATION.paused] ?? HOLD) !== HOLD || valueAt(object, ['spec', 'paused']) === true)
      notes.push(`The ${titleOf(object)} is paused, and the recovery will wait until you lift that.`);
  }
  const backup = placed({
    apiVersion: ETCD_BACKUPS.apiVersion,
    kind: ETCD_BACKUPS.kind,
    metadata: { name, labels: { ...inheritedWatchFilter(owner), [LABEL.clusterName]: key.name } },
    spec: { clusterName: key.name, stored: { storage, path: found.path }, replayTo },
  });
  return { key, storageSecrets: input.storageSecrets.map(placed), backup, objects, cluster, notes };
}

/** Templates and Secrets may be shared with other clusters, and these objects never are. */
export function belongsToOneCluster({ kind, metadata }: KubeObject, cluster: Cluster): boolean {
  const infrastructure = cluster.spec?.infrastructureRef;
  return ORDER.includes(kind) || (kind === infrastructure?.kind && metadata.name === infrastructure.name);
}

/** The keys are left out, because the operator takes them from the backup. So they are never printed either. */
function chooseObjects({ found, resources, written, storageSecrets }: RecoveryInput): AnyObject[] {
  const keys: unknown[] = resources ? Object.values(storedKeys(resources)) : [];
  const stored = resources?.items.filter((item) => !keys.includes(item)) ?? [];
  const all = [...stored, ...written.map(withoutOldState)];
  const byTitle = new Map(all.map((object) => [titleOf(object), structuredClone(object)]));
  for (const secret of storageSecrets) byTitle.delete(titleOf(secret));
  // A copy of the forwarders' Secret would list the members that are gone.
  byTitle.delete(`${SECRETS.kind} ${forwarderSecretName(parseKey(found.facts.cluster).name)}`);
  const objects: AnyObject[] = [...byTitle.values()].filter(({ kind }) => kind !== ETCD_BACKUPS.kind);
  // A ControlPlane that describes its EtcdCluster creates it.
  const isEmbedded = objects.some((object) => valueAt(object, ['spec', 'etcdClusterTemplate']));
  const rank = ({ kind }: KubeObject): number => (kind === SECRETS.kind ? -2 : ORDER.indexOf(kind));
  return objects.filter(({ kind }) => !isEmbedded || kind !== ETCD_CLUSTERS.kind).sort((a, b) => rank(a) - rank(b));
}

/** A copy from `kubectl get` can't be created as it is, and its old owners would have it garbage-collected at once. */
function withoutOldState(object: KubeObject): KubeObject {
  const { uid, resourceVersion, ownerReferences, namespace } = object.metadata;
  if (!(uid ?? resourceVersion ?? ownerReferences)) return object;
  const bare = withoutState(object);
  return { ...bare, metadata: { ...bare.metadata, namespace } };
}

function inNamespace<T extends KubeObject>(object: T, namespace: string): T {
  const given = object.metadata.namespace ?? namespace;
  if (given === namespace) return { ...object, metadata: { ...object.metadata, namespace } };
  throw new UserError(`The ${titleOf(object)} is for namespace ${given}, and the backup is from ${namespace}.`);
}

function onlyCluster(objects: AnyObject[], key: ClusterKey, resources: ResourceList | undefined): Cluster {
  const clusters = objects.filter(({ kind }) => kind === CLUSTERS.kind);
  const other = clusters.find(({ metadata }) => metadata.name !== key.name);
  if (other) throw new UserError(`The ${titleOf(other)} is not the one that is being recovered. Leave it out.`);
  if (clusters[0]) return clusters[0];
  const why = resources ? 'holds no Cluster' : 'holds only etcd, because it is unencrypted or of format 1';
  throw new UserError(
    `The backup ${why}. Give the cluster's manifests with -f, and among them its Secrets ${key.name}-ca, -sa and -proxy.`,
  );
}

/** Only one object is told to start from the backup. If the Cluster used another, it would start empty, with new keys. */
function requireOneOfEach(objects: AnyObject[]): void {
  for (const kinds of [[CONTROL_PLANES, KUBEADM_CONTROL_PLANES], [ETCD_CLUSTERS], [ETCD_MAINTENANCES]]) {
    const [first, second] = objects.filter((object) => kinds.some(({ kind }) => kind === object.kind));
    if (first && second)
      throw new UserError(
        `A cluster can't have both the ${titleOf(first)} and the ${titleOf(second)}. With -f, give only this cluster's, under the kind and name that it has in the backup.`,
      );
  }
}

function etcdSettingsIn(objects: AnyObject[], key: ClusterKey): { owner: KubeObject; settings: EtcdSettings } {
  const ofKind = ({ kind }: { kind: string }): AnyObject | undefined => objects.find((each) => each.kind === kind);
  const controlPlane = ofKind(CONTROL_PLANES) as ControlPlane | undefined;
  if (controlPlane && isMapping(controlPlane.spec)) {
    const { spec } = controlPlane;
    if (spec.etcdClusterTemplate) return { owner: controlPlane, settings: spec.etcdClusterTemplate.spec };
    if (etcdMode(spec) === 'stacked') return { owner: controlPlane, settings: (spec.stackedEtcd ??= {}) };
  }
  const owner = ofKind(ETCD_CLUSTERS) ?? ofKind(ETCD_MAINTENANCES);
  if (owner?.spec?.['clusterName'] === key.name) return { owner, settings: owner.spec };
  throw new UserError(
    `No object says how the etcd of ${key.name} runs. Give its EtcdCluster, ControlPlane or EtcdMaintenance with -f.`,
  );
}
