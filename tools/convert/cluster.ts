import { API_VERSION, GROUP } from '../../lib/api/names.ts';
import { textOf, valueAt, type Mapping } from '../../lib/manifests/values.ts';
import { ObjectEditor, type Note } from './object-editor.ts';
import { CONTROL_PLANE_REF, ETCD_REF, type RelatedObjects } from './related-objects.ts';
import { kindOf, KUBEADM_CONTROL_PLANE } from './kinds.ts';
import { dropServerFields } from './metadata.ts';

/** Points a Cluster at the converted objects. Returns `undefined` if it needs no change. */
export function repointCluster(
  original: Mapping,
  related: RelatedObjects,
  keepKubeadm: boolean,
): ObjectEditor | undefined {
  const repoints = !keepKubeadm && kindOf(valueAt(original, CONTROL_PLANE_REF)) === KUBEADM_CONTROL_PLANE;
  if (!repoints && valueAt(original, ETCD_REF) === undefined) return undefined;
  const editor = new ObjectEditor(original);
  dropServerFields(editor);
  const controlPlane = related.controlPlaneOf(original);
  if (repoints) repoint(editor);
  if (repoints && !controlPlane)
    editor.note(
      CONTROL_PLANE_REF,
      'now names a ControlPlane. Its KubeadmControlPlane is not in the input, so convert that too.',
    );
  const linked = controlPlane && textOf(related.etcdOf(controlPlane));
  if (linked !== undefined && linked === textOf(editor.get([...ETCD_REF, 'name']))) editor.remove(ETCD_REF);
  else
    editor.drop(
      ETCD_REF,
      'The link to etcd belongs on the control plane, and no control plane in the input has external etcd.',
    );
  return editor;
}

/** What stands between a Cluster that has a topology and Quorate. */
export function topologyNotes(cluster: Mapping, related: RelatedObjects): Note[] {
  const path = ['spec', 'topology'];
  const topology = valueAt(cluster, path);
  if (!topology) return [];
  if (kindOf(valueAt(cluster, CONTROL_PLANE_REF)) === KUBEADM_CONTROL_PLANE) {
    const message =
      "has made a KubeadmControlPlane already. Cluster API lets a Cluster neither leave its ClusterClass nor move to one with another kind of control plane, so this Cluster can't be converted.";
    return [{ path, message, severity: 'refusal' }];
  }
  if (related.hasClass(valueAt(topology, ['class']) ?? valueAt(topology, ['classRef', 'name']))) return [];
  return [{ path, message: 'names a ClusterClass that is not in the input. Convert that too.', severity: 'info' }];
}

function repoint(editor: ObjectEditor): void {
  const hasGroup = editor.get([...CONTROL_PLANE_REF, 'apiGroup']) !== undefined;
  editor.set([...CONTROL_PLANE_REF, hasGroup ? 'apiGroup' : 'apiVersion'], hasGroup ? GROUP : API_VERSION);
  editor.set([...CONTROL_PLANE_REF, 'kind'], 'ControlPlane');
  for (const key of ['uid', 'resourceVersion']) editor.remove([...CONTROL_PLANE_REF, key]);
}
