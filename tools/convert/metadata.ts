import { z } from 'zod';
import { ANNOTATION, API_VERSION } from '../../lib/api/names.ts';
import { textOf } from '../../lib/manifests/values.ts';
import type { ObjectEditor } from './object-editor.ts';
import { dropUnknownFields } from './unknown-fields.ts';
import { CLUSTER, kindOf } from './kinds.ts';

export const annotation = (name: string): string[] => ['metadata', 'annotations', name];

const SERVER_SET = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];
const OLD_FINALIZERS = ['kubeadm.controlplane.cluster.x-k8s.io', 'etcdcluster.cluster.x-k8s.io'];
const OLD_STATE = [
  ANNOTATION.upgrading,
  ANNOTATION.upgradeComplete,
  'controlplane.cluster.x-k8s.io/remediation-in-progress',
];

const any = z.unknown().optional();
const Envelope = z.object({
  apiVersion: any,
  kind: any,
  metadata: z.object({ name: any, generateName: any, namespace: any, labels: any, annotations: any }),
  spec: any,
});

export function dropServerFields(editor: ObjectEditor): void {
  editor.remove(['status']);
  for (const key of SERVER_SET) editor.remove(['metadata', key]);
  editor.drop(['metadata', 'deletionTimestamp'], 'The original is being deleted.');
  editor.remove(annotation('kubectl.kubernetes.io/last-applied-configuration'));
  editor.removeIfEmpty(['metadata', 'annotations']);
}

/** Turns the object into a new one of one of Quorate's kinds, without the old controller's state. */
export function changeKind(editor: ObjectEditor, kind: string): void {
  dropServerFields(editor);
  Object.assign(editor.object, { apiVersion: API_VERSION, kind });
  dropList(editor, 'ownerReferences', (owner) => kindOf(owner) === CLUSTER);
  dropList(editor, 'finalizers', (name) => OLD_FINALIZERS.includes(textOf(name) ?? ''));
  for (const name of OLD_STATE)
    editor.drop(annotation(name), "It is the old controller's state. Let that work finish first.");
  editor.drop(
    annotation('cluster.x-k8s.io/conversion-data'),
    'It holds the fields that this API version lacks. Export the object as v1beta2 to keep them.',
  );
  editor.removeIfEmpty(['metadata', 'annotations']);
  dropUnknownFields(editor, [], Envelope);
  if (editor.get(annotation(ANNOTATION.paused)) !== undefined)
    editor.note(annotation(ANNOTATION.paused), `is kept. Quorate leaves the ${kind} alone until you remove it.`);
}

/** Removes a list from the metadata. Entries that are `usual` need no note, because controllers add them again. */
function dropList(editor: ObjectEditor, key: string, usual: (entry: unknown) => boolean): void {
  const entries = [editor.remove(['metadata', key]) ?? []].flat();
  for (const [index, entry] of entries.entries())
    if (!usual(entry)) editor.noteLost(['metadata', key, index], 'It belongs to the old object.');
}
