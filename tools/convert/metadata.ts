import { z } from 'zod';
import { ANNOTATION, API_VERSION } from '../../lib/api/names.ts';
import { textOf } from '../../lib/manifests/values.ts';
import type { Draft } from './draft.ts';
import { fit } from './fit.ts';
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

export function dropServerFields(draft: Draft): void {
  draft.take(['status']);
  for (const key of SERVER_SET) draft.take(['metadata', key]);
  draft.drop(['metadata', 'deletionTimestamp'], 'The original is being deleted.');
  draft.take(annotation('kubectl.kubernetes.io/last-applied-configuration'));
  draft.takeIfEmpty(['metadata', 'annotations']);
}

/** Makes it a new object, of one of Quorate's kinds. */
export function becomeKind(draft: Draft, kind: string): void {
  dropServerFields(draft);
  Object.assign(draft.object, { apiVersion: API_VERSION, kind });
  dropList(draft, 'ownerReferences', (owner) => kindOf(owner) === CLUSTER);
  dropList(draft, 'finalizers', (name) => OLD_FINALIZERS.includes(textOf(name) ?? ''));
  for (const name of OLD_STATE)
    draft.drop(annotation(name), "It is the old controller's state. Let that work finish first.");
  draft.drop(
    annotation('cluster.x-k8s.io/conversion-data'),
    'It holds the fields that this API version lacks. Export the object as v1beta2 to keep them.',
  );
  draft.takeIfEmpty(['metadata', 'annotations']);
  fit(draft, [], Envelope, {});
  if (draft.get(annotation(ANNOTATION.paused)) !== undefined)
    draft.note(annotation(ANNOTATION.paused), `is kept. Quorate leaves the ${kind} alone until you remove it.`);
}

/** Controllers put back the entries that are `usual`. */
function dropList(draft: Draft, key: string, usual: (entry: unknown) => boolean): void {
  const entries = [draft.take(['metadata', key]) ?? []].flat();
  for (const [index, entry] of entries.entries())
    if (!usual(entry)) draft.lose(['metadata', key, index], 'It belongs to the old object.');
}
