import { z } from 'zod';
import { UserError } from '../../lib/process/errors.ts';
import type { ManifestDocument } from '../../lib/manifests/documents.ts';
import { Template, textAt, textOf, valueAt, type Mapping } from '../../lib/manifests/values.ts';
import { writeDocuments, type Output } from '../../lib/manifests/write.ts';
import { repointCluster } from './cluster.ts';
import { optIn, toControlPlane } from './control-plane.ts';
import type { ObjectEditor } from './object-editor.ts';
import { toEtcdCluster, type EtcdOptions } from './etcd-cluster.ts';
import { RelatedObjects } from './related-objects.ts';
import { CLUSTER, ETCDADM_CLUSTER, kindOf, KUBEADM_CONTROL_PLANE, KUBEADM_TEMPLATE } from './kinds.ts';
import { validationErrors } from './validation.ts';

export interface ConvertOptions extends EtcdOptions {
  keepKubeadm?: boolean;
}

export interface Conversion {
  /** The YAML of each document. */
  documents: string[];
  /** What the user should check, one line each. */
  notes: string[];
}

const CONVERTED_KIND = /\bkind"?: *["']?(?:Cluster|KubeadmControlPlane|EtcdadmCluster)\b/;

/** Converts all or nothing: an object that has no counterpart in Quorate is a UserError. */
export function convert(documents: ManifestDocument[], options: ConvertOptions = {}): Conversion {
  const related = new RelatedObjects(documents.flatMap(({ object }) => (object ? [object] : [])));
  const outputs = documents.map((original): Output & { notes: string[] } => {
    const { object } = original;
    if (!object) return { original, notes: notesOnUnread(original) };
    const rewritten = withTitleInErrors(object, () => rewrite(object, related, options));
    return { original, rewritten, notes: notesOn(object, rewritten) };
  });
  const notes = outputs.flatMap((output) => output.notes).map(printable);
  if (!outputs.some(({ rewritten }) => rewritten))
    notes.push('There is no KubeadmControlPlane or EtcdadmCluster to convert.');
  return { documents: writeDocuments(outputs), notes };
}

function rewrite(object: Mapping, related: RelatedObjects, options: ConvertOptions): ObjectEditor | undefined {
  const kind = kindOf(object);
  if (kind === CLUSTER) return repointCluster(object, related, options.keepKubeadm ?? false);
  if (kind !== ETCDADM_CLUSTER && kind !== KUBEADM_CONTROL_PLANE) return undefined;
  const apiVersion = object['apiVersion'];
  if (!(apiVersion instanceof Template) && !/\/v1beta[12]$/.test(textOf(apiVersion) ?? ''))
    throw new UserError('Only v1beta1 and v1beta2 can be converted. Export it in one of those.');
  if (kind === ETCDADM_CLUSTER) return toEtcdCluster(object, related, options);
  return (options.keepKubeadm ? optIn : toControlPlane)(object, related.etcdOf(object));
}

function notesOn(object: Mapping, editor: ObjectEditor | undefined): string[] {
  const own = (editor?.notes ?? []).map(({ path, message }) =>
    path.length === 0 ? `${title(object)} ${message}` : `${title(object)}: ${z.core.toDotPath(path)} ${message}`,
  );
  const isNew = editor !== undefined && editor.object['kind'] !== object['kind'];
  const refused = isNew
    ? validationErrors(editor.object).map((why) => `${title(editor.object)} will be refused: ${why}`)
    : [];
  const kind = kindOf(object);
  const ofClass = kind === KUBEADM_TEMPLATE || (kind === CLUSTER && valueAt(object, ['spec', 'topology']));
  const classNotes = ofClass
    ? [`${title(object)} depends on a ClusterClass, which is not converted. Change that by hand.`]
    : [];
  return [...own, ...refused, ...classNotes];
}

function notesOnUnread({ text = '', unreadable }: ManifestDocument): string[] {
  if (unreadable === undefined) return [];
  if (!CONVERTED_KIND.test(text)) return [`${unreadable} It has placeholders, and passes through as it is.`];
  throw new UserError(printable(`${unreadable} If it is a template, placeholders can stand for values only.`));
}

function withTitleInErrors<T>(object: Mapping, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof UserError ? new UserError(printable(`${title(object)}: ${error.message}`)) : error;
  }
}

function title(object: Mapping): string {
  const parts = ['namespace', 'name'].flatMap((key) => textOf(textAt(object, ['metadata', key]))?.slice(0, 253) ?? []);
  return `${textOf(object['kind'])} ${parts.join('/') || 'without a name'}`;
}

/** Escapes control characters, so that a name from the input cannot control the terminal. */
function printable(line: string): string {
  return line.replace(/[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
