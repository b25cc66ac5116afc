import { API_VERSION, GROUP } from '../../lib/api/names.ts';
import { textOf, valueAt, type Mapping } from '../../lib/manifests/values.ts';
import { Draft } from './draft.ts';
import { CONTROL_PLANE_REF, ETCD_REF, type Family } from './family.ts';
import { kindOf, KUBEADM_CONTROL_PLANE } from './kinds.ts';
import { dropServerFields } from './metadata.ts';

/** Gives nothing for a Cluster that needs no change. */
export function repointCluster(original: Mapping, family: Family, keepKubeadm: boolean): Draft | undefined {
  const repoints = !keepKubeadm && kindOf(valueAt(original, CONTROL_PLANE_REF)) === KUBEADM_CONTROL_PLANE;
  if (!repoints && valueAt(original, ETCD_REF) === undefined) return undefined;
  const draft = new Draft(original);
  dropServerFields(draft);
  const controlPlane = family.controlPlaneOf(original);
  if (repoints) repoint(draft);
  if (repoints && !controlPlane)
    draft.note(CONTROL_PLANE_REF, 'now names a ControlPlane. Convert its KubeadmControlPlane too, which is not here.');
  const linked = controlPlane && textOf(family.etcdOf(controlPlane));
  if (linked !== undefined && linked === textOf(draft.get([...ETCD_REF, 'name']))) draft.take(ETCD_REF);
  else draft.drop(ETCD_REF, 'The link to etcd belongs on the control plane, and none here has external etcd.');
  return draft;
}

function repoint(draft: Draft): void {
  const hasGroup = draft.get([...CONTROL_PLANE_REF, 'apiGroup']) !== undefined;
  draft.set([...CONTROL_PLANE_REF, hasGroup ? 'apiGroup' : 'apiVersion'], hasGroup ? GROUP : API_VERSION);
  draft.set([...CONTROL_PLANE_REF, 'kind'], 'ControlPlane');
  for (const key of ['uid', 'resourceVersion']) draft.take([...CONTROL_PLANE_REF, key]);
}
