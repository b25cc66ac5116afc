import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { isAddedCommand } from '../../lib/kubeadm/added-commands.ts';
import { isForwarderFile } from '../../lib/kubeadm/etcd-forwarder.ts';
import { isMapping, type Mapping, type Text } from '../../lib/manifests/values.ts';
import { ObjectEditor } from './object-editor.ts';
import { reportedEndpoints, type EtcdOptions } from './etcd-cluster.ts';
import { ENDPOINTS, realEndpoints, type RelatedObjects } from './related-objects.ts';
import { dropUnknownFields } from './unknown-fields.ts';
import { convertControlPlaneSpec } from './control-plane-spec.ts';
import { convertReference, INFRASTRUCTURE_REF } from './machines.ts';
import { annotation, changeKind, dropServerFields } from './metadata.ts';

const USES_ETCD = ['metadata', 'labels', LABEL.usesEtcd];
const COMMANDS = ['spec', 'kubeadmConfigSpec', 'preKubeadmCommands'];
const FILES = ['spec', 'kubeadmConfigSpec', 'files'];

export function toControlPlane(original: Mapping, related: RelatedObjects, options: EtcdOptions): ObjectEditor {
  const editor = new ObjectEditor(original);
  changeKind(editor, 'ControlPlane');
  convertControlPlaneSpec(editor, 'spec', { source: original, cluster: related.clusterOf(original) });
  convertReference(editor, INFRASTRUCTURE_REF);
  const name = editor.remove(USES_ETCD) ?? related.etcdOf(original);
  if (name !== undefined) {
    const etcd = related.etcdBeside(original);
    useEtcdCluster(editor, name, etcd !== undefined && !options.adopt && reportedEndpoints(etcd).length === 0);
  }
  dropAdditions(editor);
  dropUnknownFields(editor, ['spec'], ControlPlaneSpec);
  return editor;
}

/** A ControlPlane gives Quorate's commands and files to each machine without having them in its spec. */
function dropAdditions(editor: ObjectEditor): void {
  editor.remove(annotation(ANNOTATION.addedCommands));
  editor.removeIfEmpty(['metadata', 'annotations']);
  dropItems(editor, COMMANDS, isAddedCommand);
  dropItems(editor, FILES, (file) => isMapping(file) && isForwarderFile({ path: String(file['path']) }));
}

function dropItems(editor: ObjectEditor, path: string[], isAdded: (item: unknown) => boolean): void {
  const items = editor.get(path);
  if (!Array.isArray(items) || !items.some(isAdded)) return;
  const kept = items.filter((item) => !isAdded(item));
  if (kept.length > 0) editor.set(path, kept);
  else editor.remove(path);
}

function useEtcdCluster(editor: ObjectEditor, name: unknown, startsEmpty: boolean): void {
  if (realEndpoints(editor.object).length === 0) editor.remove(ENDPOINTS);
  else if (startsEmpty)
    editor.drop(ENDPOINTS, 'The EtcdCluster starts a new, empty etcd. Use --adopt to keep this one.');
  else editor.leaveOut(ENDPOINTS, 'Quorate fills in those of the EtcdCluster.');
  editor.add(['spec', 'etcdClusterRef'], { name });
  noteManualOrchestration(editor);
}

/** Keeps the KubeadmControlPlane, and adds the label that makes it use an EtcdCluster. */
export function optIn(original: Mapping, etcd: Text | undefined): ObjectEditor {
  const editor = new ObjectEditor(original);
  dropServerFields(editor);
  if (etcd !== undefined) editor.set(USES_ETCD, etcd);
  if (editor.get(USES_ETCD) === undefined)
    editor.note([], 'gets no EtcdCluster, since nothing in the input gives it an EtcdadmCluster.');
  else noteManualOrchestration(editor);
  return editor;
}

function noteManualOrchestration(editor: ObjectEditor): void {
  const path = annotation(ANNOTATION.manualOrchestration);
  if (editor.get(path) === undefined) return;
  editor.note(
    path,
    'is kept, so Quorate will not pause it while etcd replaces its members. Remove it unless another tool does that.',
  );
}
