import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { CONTROL_PLANE_TEMPLATES, ControlPlaneTemplateSpec } from '../../lib/api/control-plane-template.ts';
import { MISSING_FIELDS } from '../../lib/api/kubeadm-control-plane-differences.ts';
import {
  isEmptyValue,
  isMapping,
  startsWith,
  Template,
  textOf,
  valueAt,
  type Mapping,
  type Path,
} from '../../lib/manifests/values.ts';
import { writeValue } from '../../lib/manifests/write.ts';
import { convertControlPlaneSpec, FLAG_LISTS, moveFields, movesFor, toFlag } from './control-plane-spec.ts';
import { DERIVED_FIELDS } from './derived-fields.ts';
import { checkOverlaps, type Assignment } from './overlapping-patches.ts';
import { flagsTemplate, flagTemplate, structureOf, variableAsTemplate } from './go-templates.ts';
import { pathOf, pointerTo } from './json-pointer.ts';
import { isV1beta1 } from './kinds.ts';
import { dotted, ObjectEditor } from './object-editor.ts';
import { dropUnknownFields } from './unknown-fields.ts';
import { validationErrors } from './validation.ts';

/** Converts the JSON patches that a ClusterClass applies to a KubeadmControlPlaneTemplate. */

export const TEMPLATE_SPEC = 'spec.template.spec';

export interface PatchContext {
  /** The class's reference to the template, which gives the API version that the patches are written for. */
  source: unknown;
  variables: unknown;
  /** The condition of the patch that is being converted. */
  enabledIf?: string;
  /** The template, and then what each patch so far sets. Converting a patch adds to it. */
  earlier: Assignment[];
}

/** A patch in the class that is being edited. It has a `value`, a `variable` or a `goTemplate`, unless it removes. */
interface Operation {
  editor: ObjectEditor;
  at: Path;
  written: Mapping;
  path: Path;
  variable?: string;
  goTemplate?: string;
}

const LACKING_FIELDS = Object.keys(MISSING_FIELDS).map((field) => field.replace('spec.', '').replaceAll('[]', '.0'));
const FLAG_PATHS = FLAG_LISTS.map((list) => dotted(`${TEMPLATE_SPEC}.${list}`));
const isFlagList = (path: Path): boolean => FLAG_PATHS.some((each) => isDeepStrictEqual(each, path));

/** Returns the patches that take the place of the one at `at`. */
export function convertOperation(editor: ObjectEditor, at: Path, context: PatchContext): unknown[] {
  const written = editor.get(at);
  if (!isMapping(written) || pathOf(written)[0] !== 'spec') return [written];
  const [variable, goTemplate] = ['variable', 'template'].map((key) => textOf(valueAt(written, ['valueFrom', key])));
  const operation = { editor, at, written, path: pathOf(written), variable, goTemplate };
  const isOld = isV1beta1(context.source);
  const isFlag = isFlagList(operation.path.slice(0, -1));
  if (isOld) {
    const assignment = assignmentOf(operation, context);
    for (const { message, severity } of checkOverlaps(assignment, context.earlier, { spec: TEMPLATE_SPEC, isFlag }))
      editor.note(at, message, severity);
    context.earlier.push(assignment);
  }
  if (isOld && isFlag) return appendFlag(operation);
  if (written['op'] === 'remove') return convertRemoval(operation);
  if (!isOld) return convertValue(operation, context);
  // v1beta1 fills in defaults for a patch to replace. Without them, only `add` works.
  if (written['op'] === 'replace') written['op'] = 'add';
  if (variable !== undefined && isFlagList(operation.path))
    return [{ ...written, valueFrom: { template: flagsTemplate(variable) } }];
  return convertValue(operation, context);
}

function assignmentOf({ written, path, variable, goTemplate }: Operation, { enabledIf }: PatchContext): Assignment {
  if ((variable ?? goTemplate) === undefined) return { path, enabledIf, value: written['value'] };
  return { path, enabledIf, value: structureOf(goTemplate ?? '') ?? standIn(variable) };
}

/** A patch can't find an item of a list by its name, so it can add a flag, but neither change nor remove one. */
function appendFlag({ editor, at, written, path, variable, goTemplate }: Operation): Mapping[] {
  const name = String(path.at(-1));
  if (written['op'] === 'remove') {
    editor.note(at, `is not carried over, so the flag ${name} stays. A patch can't remove a flag from a list.`, 'loss');
    return [];
  }
  const computed = variable === undefined ? goTemplate : variableAsTemplate(variable);
  const value =
    computed === undefined
      ? { value: toFlag(name, written['value']) }
      : { valueFrom: { template: flagTemplate(name, computed) } };
  return [{ op: 'add', path: pointerTo([...path.slice(0, -1), 0], undefined), ...value }];
}

function convertRemoval({ editor, at, written, path }: Operation): Mapping[] {
  // Every move takes this value, and one that expects a duration turns it into 0.
  const patched = new ObjectEditor(nested(path, '0s') as Mapping);
  moveFields(patched, TEMPLATE_SPEC);
  dropUnknownFields(patched, ['spec'], ControlPlaneTemplateSpec);
  const target = patched.destination(path);
  if (patched.get(target) === undefined) {
    editor.note(at, 'is not carried over, which changes nothing. It removes a field that Quorate does not have.');
    return [];
  }
  const copies = [...partsBeside(target, patched.object['spec'], ['spec'])].filter(([, value]) => value === 0);
  return [target, ...copies.map(([place]) => place)].map((place) => ({ ...written, path: pointerTo(place, written) }));
}

/** Converts a template that holds nothing but the patch's value, and writes patches for what comes out. */
function convertValue(operation: Operation, context: PatchContext): Mapping[] {
  const { editor, at, written, path, variable, goTemplate } = operation;
  const structure = goTemplate === undefined ? undefined : structureOf(goTemplate);
  const isOpaque = structure === undefined && (variable ?? goTemplate) !== undefined;
  const value = isOpaque ? standIn(variable) : (structure ?? written['value']);
  const patched = new ObjectEditor({ kind: CONTROL_PLANE_TEMPLATES.kind, ...(nested(path, value) as Mapping) });
  convertControlPlaneSpec(patched, TEMPLATE_SPEC, isOpaque ? { source: undefined } : context);
  dropUnknownFields(patched, ['spec'], ControlPlaneTemplateSpec);
  for (const { path: field, message, severity } of patched.notes)
    if (severity !== 'info' || !isOpaque)
      editor.note(at, `sets ${z.core.toDotPath(field)}, which ${message}`, severity);

  const target = patched.destination(path);
  if (isOpaque && patched.get(target) !== undefined) checkComputed(operation, target, context);
  if (!isOpaque)
    for (const why of validationErrors(patched.object, { isPartial: true }))
      editor.note(at, `gives a ControlPlane that will be refused: ${why}`, 'refusal');

  const parts: [Path, unknown][] = [
    [target, patched.get(target)],
    ...partsBeside(target, patched.object['spec'], ['spec']),
  ];
  return parts.flatMap(([place, now]): Mapping[] => {
    if (now === undefined) return [];
    const moved = { ...written, path: isDeepStrictEqual(place, path) ? written['path'] : pointerTo(place, written) };
    if (isOpaque) return place === target ? [moved] : [];
    if (isDeepStrictEqual(now, value)) return [moved];
    return [{ ...moved, ...(structure === undefined ? { value: now } : { valueFrom: { template: writeValue(now) } }) }];
  });
}

/** What takes the place of a value that only Cluster API can compute. */
function standIn(variable: string | undefined): Template {
  const text = `{{ ${variable === undefined ? '…' : `.${variable}`} }}`;
  return new Template(text, text);
}

/** Reports a computed value that may have fields which v1beta2 writes in another way, or that Quorate lacks. */
function checkComputed(
  { editor, at, path, variable, goTemplate }: Operation,
  target: Path,
  context: PatchContext,
): void {
  const declared = [context.variables].flat().find((each) => valueAt(each, ['name']) === variable?.split(/[.[]/)[0]);
  // A word after a dot or a dollar sign names a variable, and not a field.
  const words = new Set((goTemplate ?? writeValue(declared)).match(/(?<![.$\w])\w+/g));
  const namedAmong = (fields: string[]): string[] =>
    fields
      .map((field) => dotted(`${TEMPLATE_SPEC}.${field}`))
      .filter((field) =>
        [path, target].some((place) => {
          const keys = startsWith(field, place) ? field.slice(place.length) : [];
          return keys.length > 0 && keys.every((key) => typeof key === 'number' || words.has(key));
        }),
      )
      .map((field) => String(field.at(-1)));
  const report = (names: string[], why: string): void => {
    if (names.length > 0) editor.note(at, `computes ${[...new Set(names)].join(', ')}${why}`, 'refusal');
  };
  const isOld = isV1beta1(context.source);
  const removed = namedAmong([...LACKING_FIELDS, ...(isOld ? DERIVED_FIELDS : [])]);
  report(removed, ', which a ControlPlane does not have. Take that out of the patch by hand.');
  if (!isOld) return;
  const changed = namedAmong(movesFor(1).map(({ from }) => from));
  if (isFlagList(path)) changed.push(String(path.at(-1)));
  report(changed, ' as v1beta1 has it. Rewrite it by hand, as v1beta2 has it.');
}

function nested(path: Path, value: unknown): unknown {
  return path.reduceRight((inner, key) => (typeof key === 'number' ? [inner] : { [key]: inner }), value);
}

/** The values that the conversion has put outside `target`, each with its path. */
function* partsBeside(target: Path, value: unknown, path: Path): Generator<[Path, unknown]> {
  if (startsWith(path, target) || isEmptyValue(value)) return;
  if (isMapping(value))
    for (const [key, each] of Object.entries(value)) yield* partsBeside(target, each, [...path, key]);
  else if (!startsWith(target, path)) yield [path, value];
}
