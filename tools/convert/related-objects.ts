import { PLACEHOLDER_ENDPOINT } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { mapText, textAt, textOf, valueAt, type Mapping, type Path, type Text } from '../../lib/manifests/values.ts';
import { dotted } from './object-editor.ts';
import {
  CLUSTER,
  CLUSTER_CLASS,
  ETCDADM_CLUSTER,
  isLive,
  kindOf,
  KUBEADM_CONTROL_PLANE,
  KUBEADM_TEMPLATE,
} from './kinds.ts';

export const ETCD = dotted('spec.kubeadmConfigSpec.clusterConfiguration.etcd');
export const ENDPOINTS = [...ETCD, 'external', 'endpoints'];
export const CONTROL_PLANE_REF = ['spec', 'controlPlaneRef'];
export const ETCD_REF = ['spec', 'managedExternalEtcdRef'];

const PLACEHOLDER_ENDPOINTS = ['https://placeholder:2379', PLACEHOLDER_ENDPOINT];

const nameOf = (object: unknown): Text | undefined => textAt(object, ['metadata', 'name']);
const namespaceOf = (object: Mapping): string => textOf(textAt(object, ['metadata', 'namespace'])) ?? '';

/** A KubeadmControlPlane's etcd endpoints, without the placeholders that only satisfy its schema. */
export function realEndpoints(controlPlane: unknown): unknown[] {
  return [valueAt(controlPlane, ENDPOINTS) ?? []]
    .flat()
    .filter((each) => ![...PLACEHOLDER_ENDPOINTS, ''].includes(textOf(each) ?? ''));
}

/** Where a ClusterClass names its control plane's template, which depends on the API version. */
export function templateRefOf(clusterClass: Mapping): Path {
  const old = dotted('spec.controlPlane.ref');
  return valueAt(clusterClass, old) === undefined ? dotted('spec.controlPlane.templateRef') : old;
}

/** Finds objects by namespace and name. An object without a namespace matches any namespace. */
class Index {
  readonly #objects = new Map<string, Mapping>();

  add(object: Mapping, name: Text | undefined): void {
    if (name === undefined) return;
    for (const namespace of [namespaceOf(object), '*']) this.#objects.set(`${namespace}/${textOf(name)}`, object);
  }

  find(referrer: Mapping, name: Text | undefined): Mapping | undefined {
    if (name === undefined) return undefined;
    const own = namespaceOf(referrer);
    return this.#objects.get(`${own}/${textOf(name)}`) ?? this.#objects.get(`${own ? '' : '*'}/${textOf(name)}`);
  }
}

/** Works out which objects in the input belong together. */
export class RelatedObjects {
  readonly #clusterOfControlPlane = new Index();
  readonly #clusterOfEtcd = new Index();
  readonly #controlPlaneOfCluster = new Index();
  readonly #etcdOfCluster = new Index();
  readonly #templates = new Index();
  readonly #classes: Mapping[];
  readonly #onlyCluster: Text | undefined;

  constructor(objects: Mapping[]) {
    const kinds = Map.groupBy(objects, kindOf);
    const [clusters = [], controlPlanes = [], etcds = []] = [CLUSTER, KUBEADM_CONTROL_PLANE, ETCDADM_CLUSTER].map(
      (kind) => kinds.get(kind),
    );
    this.#classes = kinds.get(CLUSTER_CLASS) ?? [];
    for (const each of kinds.get(KUBEADM_TEMPLATE) ?? []) this.#templates.add(each, nameOf(each));
    for (const cluster of clusters) {
      this.#clusterOfControlPlane.add(cluster, referenced(cluster, CONTROL_PLANE_REF, KUBEADM_CONTROL_PLANE));
      this.#clusterOfEtcd.add(cluster, referenced(cluster, ETCD_REF, ETCDADM_CLUSTER));
    }
    for (const each of controlPlanes) this.#controlPlaneOfCluster.add(each, this.#clusterNameOfControlPlane(each));
    const [first] = controlPlanes;
    const isOne = clusters.length <= 1 && controlPlanes.length <= 1 && etcds.length === 1;
    this.#onlyCluster = isOne ? (nameOf(clusters[0]) ?? (first && this.#clusterNameOfControlPlane(first))) : undefined;
    for (const each of etcds) this.#etcdOfCluster.add(each, this.clusterNameOfEtcd(each).name);
  }

  clusterNameOfEtcd(etcd: Mapping): { name: Text; guessed: boolean } {
    const own = nameOf(etcd) ?? '';
    const name = nameOf(this.#clusterOfEtcd.find(etcd, own)) ?? statedCluster(etcd);
    if (name !== undefined) return { name, guessed: false };
    return { name: this.#onlyCluster ?? mapText(own, (text) => text.replace(/-etcd$/, '')), guessed: true };
  }

  /** The KubeadmControlPlaneTemplate that a ClusterClass names. */
  templateOf(clusterClass: Mapping): Mapping | undefined {
    return this.#templates.find(clusterClass, referenced(clusterClass, templateRefOf(clusterClass), KUBEADM_TEMPLATE));
  }

  classesUsing(template: Mapping): Mapping[] {
    return this.#classes.filter((each) => this.templateOf(each) === template);
  }

  hasClass(name: unknown): boolean {
    return this.#classes.some((each) => textOf(nameOf(each)) === textOf(name));
  }

  clusterOf(controlPlane: Mapping): Mapping | undefined {
    return this.#clusterOfControlPlane.find(controlPlane, nameOf(controlPlane));
  }

  /** The EtcdadmCluster of a KubeadmControlPlane's cluster. */
  etcdBeside(controlPlane: Mapping): Mapping | undefined {
    return this.#etcdOfCluster.find(controlPlane, this.#clusterNameOfControlPlane(controlPlane));
  }

  /** The name of the EtcdadmCluster that holds its data. */
  etcdOf(controlPlane: Mapping): Text | undefined {
    const cluster = this.clusterOf(controlPlane);
    const stated = cluster && referenced(cluster, ETCD_REF, ETCDADM_CLUSTER);
    if (valueAt(controlPlane, [...ETCD, 'external'])) return stated ?? nameOf(this.etcdBeside(controlPlane));
    // A control plane that has stacked etcd must not be pointed at other data.
    return valueAt(controlPlane, [...ETCD, 'local']) || isLive(controlPlane) ? undefined : stated;
  }

  /** The KubeadmControlPlane of a Cluster or an EtcdadmCluster. */
  controlPlaneOf(object: Mapping): Mapping | undefined {
    const cluster = kindOf(object) === CLUSTER ? nameOf(object) : this.clusterNameOfEtcd(object).name;
    return this.#controlPlaneOfCluster.find(object, cluster);
  }

  #clusterNameOfControlPlane(controlPlane: Mapping): Text | undefined {
    const own = nameOf(controlPlane);
    return nameOf(this.#clusterOfControlPlane.find(controlPlane, own)) ?? statedCluster(controlPlane) ?? own;
  }
}

function referenced(cluster: Mapping, path: Path, kind: string): Text | undefined {
  return kindOf(valueAt(cluster, path)) === kind ? textAt(cluster, [...path, 'name']) : undefined;
}

function statedCluster(object: Mapping): Text | undefined {
  const owner = [valueAt(object, ['metadata', 'ownerReferences'])].flat().find((each) => kindOf(each) === CLUSTER);
  return textAt(owner, ['name']) ?? textAt(object, ['metadata', 'labels', LABEL.clusterName]);
}
