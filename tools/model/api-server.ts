import { isDeepStrictEqual } from 'node:util';
import { mutateControlPlane } from '../../functions/admission/mutation/control-plane.ts';
import { mutateEtcdCluster } from '../../functions/admission/mutation/etcd-cluster.ts';
import { etcdNamedBy, mutateKubeadmControlPlane } from '../../functions/admission/mutation/kubeadm-control-plane.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { isKubeadm, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import type { AnyObject, Condition, KubeObject } from '../../lib/kube/objects.ts';
import { EVENTS, EVICTIONS, PODS, type Resource } from '../../lib/kube/resources.ts';
import { current, find, insert, merged, remove, store, type Api, type Patch } from './objects.ts';
import type { State } from './state.ts';

/** A client's writes. They pass through Quorate's mutating webhook, and status is a subresource. */

const MACHINE_FINALIZER = 'machine.cluster.x-k8s.io';

export function create<T extends KubeObject>(
  state: State,
  resource: T | Resource<T>,
  draft: NoInfer<Patch<T>>,
  api?: Api,
): T {
  const object = { apiVersion: resource.apiVersion, kind: resource.kind, ...draft } as T;
  if (resource.kind === EVICTIONS.kind) remove(state, find(state, PODS, object.metadata.name, api), api);
  if (resource.kind === EVENTS.kind || resource.kind === EVICTIONS.kind) return object;
  const withFinalizer =
    resource.kind === MACHINES.kind ? merged(object, { metadata: { finalizers: [MACHINE_FINALIZER] } }) : object;
  return insert(state, admit(state, withFinalizer, undefined), api);
}

export function replace<T extends KubeObject>(state: State, object: T, subresource?: 'status', api?: Api): T {
  const stored = current<T>(state, object, object.metadata.name, object.metadata, api);
  return update(state, stored, object, subresource, api);
}

export function patch<T extends KubeObject>(
  state: State,
  resource: T | Resource<T>,
  name: string,
  change: NoInfer<Patch<T>>,
  part?: 'status' | 'conditions',
  api?: Api,
): T {
  const stored = current<T>(state, resource, name, (change as Partial<KubeObject>).metadata, api);
  const written = merged(stored, change);
  if (part !== 'conditions') return update(state, stored, written, part, api);
  const applied = conditionsOf(written);
  const others = conditionsOf(stored).filter(({ type }) => !applied.some((each) => each.type === type));
  const status = { ...(written as AnyObject).status, conditions: [...others, ...applied] };
  return update(state, stored, { ...written, status }, 'status', api);
}

function conditionsOf({ status }: AnyObject): Condition[] {
  return (status?.['conditions'] as Condition[] | undefined) ?? [];
}

function update<T extends AnyObject>(state: State, stored: T, written: T, subresource?: 'status', api?: Api): T {
  if (subresource) return store(state, { ...stored, status: written.status }, api);
  const next = { ...admit(state, written, stored), status: stored.status };
  if (isDeepStrictEqual(next.spec, stored.spec)) return store(state, { ...next, spec: stored.spec }, api);
  return store(state, merged(next, { metadata: { generation: (stored.metadata.generation ?? 0) + 1 } }), api);
}

function admit<T extends KubeObject>(state: State, written: T, stored: KubeObject | undefined): T {
  const object: KubeObject = written;
  let admitted = object;
  if (object.kind === ETCD_CLUSTERS.kind) {
    admitted = mutateEtcdCluster(object as EtcdCluster, stored as EtcdCluster | undefined, state.now);
  } else if (object.kind === CONTROL_PLANES.kind) {
    const etcd = find(state, ETCD_CLUSTERS, (object as ControlPlane).spec.etcdClusterRef?.name ?? '');
    admitted = mutateControlPlane(object as ControlPlane, stored as ControlPlane | undefined, etcd);
  } else if (isKubeadm(object)) {
    const etcd = find(state, ETCD_CLUSTERS, etcdNamedBy(object) ?? '');
    admitted = mutateKubeadmControlPlane(object, stored as KubeadmControlPlane | undefined, etcd);
  }
  return admitted as T;
}
