import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { UserError } from '../../lib/process/errors.ts';
import type { Block } from '../../lib/manifests/blocks.ts';
import type { ManifestDocument } from '../../lib/manifests/documents.ts';
import { Template, textAt, textOf, type Mapping } from '../../lib/manifests/values.ts';
import { checkSize, writeDocument } from '../../lib/manifests/write.ts';
import { repointClass, toControlPlaneTemplate } from './cluster-class.ts';
import { repointCluster, topologyNotes } from './cluster.ts';
import { optIn, toControlPlane } from './control-plane.ts';
import { dropServerFields } from './metadata.ts';
import { ObjectEditor, type Note, type Severity } from './object-editor.ts';
import { toEtcdCluster, type EtcdOptions } from './etcd-cluster.ts';
import { RelatedObjects } from './related-objects.ts';
import { CLUSTER, CLUSTER_CLASS, ETCDADM_CLUSTER, kindOf, KUBEADM_CONTROL_PLANE, KUBEADM_TEMPLATE } from './kinds.ts';
import { validationErrors } from './validation.ts';

export interface ConvertOptions extends EtcdOptions {
  keepKubeadm?: boolean;
}

/** `lossy` and `refused` follow from the notes. With `empty`, there was nothing to convert. */
export type Outcome = 'complete' | 'lossy' | 'refused' | 'empty';

export interface Conversion {
  /** The YAML of each document. */
  documents: string[];
  /** What the user should check, one line each. */
  notes: string[];
  outcome: Outcome;
}

interface Line {
  text: string;
  severity: Severity;
}

const CONVERTED_KIND = /\bkind"?: *["']?(?:Cluster|ClusterClass|KubeadmControlPlane(?:Template)?|EtcdadmCluster)\b/;

/** Converts all or nothing: an object that has no counterpart in Quorate is a UserError. */
export function convert(documents: ManifestDocument[], options: ConvertOptions = {}): Conversion {
  const related = new RelatedObjects(documents.flatMap(({ object }) => (object ? [object] : [])));
  const outputs = documents.map((original) => {
    const { object } = original;
    return { original, rewritten: object && withTitleInErrors(object, () => rewrite(object, related, options)) };
  });
  checkSize(outputs);
  const results = outputs.map((output) => {
    const { original, rewritten } = output;
    const { object } = original;
    if (!object) return { text: writeDocument(output).text, lines: notesOnUnread(original) };
    const { text, displaced } = withTitleInErrors(object, () => writeDocument(output));
    const blocks = (rewritten && original.template?.blocks) ?? [];
    const notes = [
      ...(rewritten?.notes ?? []),
      ...blocks.map((block) => noteOnBlock(block, displaced.includes(block))),
      ...(kindOf(object) === CLUSTER && !options.keepKubeadm ? topologyNotes(object, related) : []),
    ];
    const refusals = rewritten && rewritten.object['kind'] !== object['kind'] ? refusalsOf(rewritten, blocks) : [];
    return { text, lines: [...notes.map((note) => lineOf(object, note)), ...refusals] };
  });
  const lines = results.flatMap((result) => result.lines);
  const notes = lines.map(({ text }) => printable(text));
  const converted = results.map(({ text }) => text);
  if (outputs.some(({ original, rewritten }) => rewritten && isConverted(original.object ?? {}, rewritten)))
    return { documents: converted, notes, outcome: outcomeOf(lines) };
  const kinds = options.keepKubeadm ? 'EtcdadmCluster' : 'KubeadmControlPlane, template of one, or EtcdadmCluster';
  return { documents: converted, notes: [...notes, `There is no ${kinds} to convert.`], outcome: 'empty' };
}

/** Dropping what a server has set is no conversion. */
function isConverted(original: Mapping, rewritten: ObjectEditor): boolean {
  const before = new ObjectEditor(original);
  dropServerFields(before);
  return !isDeepStrictEqual(rewritten.object, before.object);
}

function outcomeOf(lines: Line[]): Outcome {
  if (lines.some(({ severity }) => severity === 'refusal')) return 'refused';
  return lines.some(({ severity }) => severity === 'loss') ? 'lossy' : 'complete';
}

function rewrite(object: Mapping, related: RelatedObjects, options: ConvertOptions): ObjectEditor | undefined {
  const { keepKubeadm = false } = options;
  const kind = kindOf(object);
  if (kind === CLUSTER) return repointCluster(object, related, keepKubeadm);
  if (kind === CLUSTER_CLASS) return keepKubeadm ? undefined : repointClass(object, related);
  if (![ETCDADM_CLUSTER, KUBEADM_CONTROL_PLANE, KUBEADM_TEMPLATE].includes(kind)) return undefined;
  const apiVersion = object['apiVersion'];
  if (!(apiVersion instanceof Template) && !/\/v1beta[12]$/.test(textOf(apiVersion) ?? ''))
    throw new UserError('Only v1beta1 and v1beta2 can be converted. Export it in one of those.');
  if (kind === ETCDADM_CLUSTER) return toEtcdCluster(object, related, options);
  if (kind === KUBEADM_TEMPLATE) return keepKubeadm ? undefined : toControlPlaneTemplate(object, related);
  return keepKubeadm ? optIn(object, related.etcdOf(object)) : toControlPlane(object, related, options);
}

function lineOf(object: Mapping, { path, message, severity }: Note): Line {
  const subject = path.length === 0 ? title(object) : `${title(object)}: ${z.core.toDotPath(path)}`;
  return { text: `${subject} ${message}`, severity };
}

function noteOnBlock({ text, open }: Block, isDisplaced: boolean): Note {
  const start = `has the line ${text.trim()}, which is kept. What fills it in is neither converted nor checked`;
  if (!isDisplaced) return { path: [], message: `${start}.`, severity: 'info' };
  const before = z.core.toDotPath(open.at(-1)?.path ?? []);
  const message = `${start}, and may no longer fit, because ${before} before it is written in another way now.`;
  return { path: [], message, severity: 'loss' };
}

function refusalsOf({ object }: ObjectEditor, blocks: Block[]): Line[] {
  return validationErrors(object, { isPartial: blocks.length > 0 }).map((why) => ({
    text: `${title(object)} will be refused: ${why}`,
    severity: 'refusal',
  }));
}

function notesOnUnread({ text = '', unreadable }: ManifestDocument): Line[] {
  if (unreadable === undefined) return [];
  if (!CONVERTED_KIND.test(text))
    return [{ text: `${unreadable} It has placeholders, and passes through as it is.`, severity: 'info' }];
  throw new UserError(
    printable(`${unreadable} If it is a template, placeholders can stand only for values and for whole lines.`),
  );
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
