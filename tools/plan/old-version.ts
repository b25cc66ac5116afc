import { isDeepStrictEqual } from 'node:util';
import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { valueAt, type Mapping } from '../../lib/manifests/values.ts';
import { moveFields } from '../convert/control-plane-spec.ts';
import { CLUSTER, isV1beta1, kindOf, KUBEADM_CONTROL_PLANE } from '../convert/kinds.ts';
import { convertReference, INFRASTRUCTURE_REF } from '../convert/machines.ts';
import { dotted, ObjectEditor } from '../convert/object-editor.ts';
import { dropUnknownFields } from '../convert/unknown-fields.ts';

/** A plan's model knows only v1beta2, and an API server returns a dry run in the version in which it was sent. */

export const isOldVersion = (object: KubeObject): boolean =>
  isV1beta1(object) && [CLUSTER, KUBEADM_CONTROL_PLANE].includes(kindOf(object));

export const v1beta2Of = ({ apiVersion }: KubeObject): string => apiVersion.replace(/v1beta1$/, 'v1beta2');

/** A v1beta1 Cluster or KubeadmControlPlane in v1beta2, as far as a plan reads it. It has no status. */
export function toV1beta2<T extends KubeObject>(object: T): T {
  const editor = new ObjectEditor({ ...(object as KubeObject), apiVersion: v1beta2Of(object) });
  editor.remove(['status']);
  if (kindOf(object) === CLUSTER) {
    for (const reference of ['spec.controlPlaneRef', 'spec.infrastructureRef']) convertReference(editor, reference);
    if (!editor.get(dotted('spec.controlPlaneEndpoint.host'))) editor.remove(dotted('spec.controlPlaneEndpoint'));
    editor.move({ from: 'spec.topology.class', to: 'spec.topology.classRef.name' });
    editor.move({ from: 'spec.topology.classNamespace', to: 'spec.topology.classRef.namespace' });
  } else {
    moveFields(editor, 'spec');
    convertReference(editor, INFRASTRUCTURE_REF);
    dropUnknownFields(editor, ['spec'], ControlPlaneSpec);
  }
  return editor.object as T;
}

/**
 * `written` in v1beta2, given the stored object in both versions. The parts of the spec that it leaves unchanged are
 * taken as Cluster API converts them, so that a difference between the two conversions never looks like a change.
 */
export function updatedInV1beta2<T extends KubeObject>(written: T, stored: { v1beta1: T; v1beta2: T }): T {
  const specOf = (object: T): Mapping => (valueAt(object, ['spec']) ?? {}) as Mapping;
  const converted = toV1beta2(written);
  const [after, before, current] = [specOf(converted), specOf(toV1beta2(stored.v1beta1)), specOf(stored.v1beta2)];
  const changed = Object.keys({ ...before, ...after }).filter((key) => !isDeepStrictEqual(before[key], after[key]));
  const fields = [
    ...Object.entries(current).filter(([key]) => !changed.includes(key)),
    ...Object.entries(after).filter(([key]) => changed.includes(key)),
  ];
  return { ...stored.v1beta2, metadata: converted.metadata, spec: Object.fromEntries(fields) };
}
