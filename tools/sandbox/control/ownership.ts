import type { Cluster } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { isDeleting, ownerReference, type KubeObject } from '../../../lib/kube/objects.ts';
import type { Store } from './store.ts';

export function isPaused(cluster: Cluster | undefined, { metadata }: KubeObject): boolean {
  return cluster?.spec?.paused === true || ANNOTATION.paused in (metadata.annotations ?? {});
}

/** `clusterctl move` is deleting the object, and another management cluster now manages its infrastructure. */
export function hasMovedAway({ metadata }: KubeObject): boolean {
  return ANNOTATION.deleteForMove in (metadata.annotations ?? {});
}

export function isControlPlane({ metadata }: KubeObject): boolean {
  return LABEL.controlPlane in (metadata.labels ?? {});
}

/** Makes `owner` the object's controller and labels it with its cluster. It fails if another controller has it. */
export async function takeControl<T extends KubeObject>(
  store: Store<T>,
  object: T,
  owner: KubeObject,
  clusterName: string,
): Promise<T> {
  const { ownerReferences = [], labels = {}, name } = object.metadata;
  const controller = ownerReferences.find((reference) => reference.controller);
  const controlled = controller?.uid === owner.metadata.uid;
  if ((controlled && labels[LABEL.clusterName] === clusterName) || isDeleting(object)) return object;
  const isOwner = (reference: { kind: string; name: string }): boolean =>
    reference.kind === owner.kind && reference.name === owner.metadata.name;
  if (controller && !isOwner(controller)) {
    throw new Error(`${object.kind} ${name} is already controlled by ${controller.kind} ${controller.name}`);
  }
  // The control plane's owner reference is dropped, so that the object is deleted together with its Machine.
  const others = ownerReferences.filter((reference) => !isOwner(reference) && reference.kind !== CONTROL_PLANES.kind);
  return store.patch(object, {
    metadata: {
      labels: { [LABEL.clusterName]: clusterName },
      ownerReferences: [...others, ownerReference(owner, 'controller')],
    },
  });
}
