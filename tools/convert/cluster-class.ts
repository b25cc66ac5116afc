import { CONTROL_PLANE_TEMPLATES, ControlPlaneTemplateSpec } from '../../lib/api/control-plane-template.ts';
import { isMapping, textOf, valueAt, type Mapping, type Path } from '../../lib/manifests/values.ts';
import { completeStrategy, convertControlPlaneSpec } from './control-plane-spec.ts';
import { convertOperation, TEMPLATE_SPEC, type PatchContext } from './json-patches.ts';
import { isLive, isV1beta1, kindOf, KUBEADM_TEMPLATE } from './kinds.ts';
import { changeKind, dropServerFields } from './metadata.ts';
import { dotted, ObjectEditor } from './object-editor.ts';
import { addPatchedParents } from './patched-parents.ts';
import { templateRefOf, type RelatedObjects } from './related-objects.ts';
import { dropUnknownFields } from './unknown-fields.ts';

const TYPE = { apiVersion: CONTROL_PLANE_TEMPLATES.apiVersion, kind: CONTROL_PLANE_TEMPLATES.kind };
const PATCHES = ['spec', 'patches'];

export function toControlPlaneTemplate(original: Mapping, related: RelatedObjects): ObjectEditor {
  const editor = new ObjectEditor(original);
  changeKind(editor, TYPE.kind);
  convertControlPlaneSpec(editor, TEMPLATE_SPEC, { source: original });
  dropUnknownFields(editor, ['spec'], ControlPlaneTemplateSpec);
  const classes = related.classesUsing(original);
  if (classes.length === 0) editor.note([], 'is named by no ClusterClass in the input. Convert the two together.');
  for (const each of classes.filter((it) => isV1beta1(valueAt(it, templateRefOf(it)))))
    addPatchedParents(operationsOn(repointClass(each, related)?.object), editor.object);
  completeStrategy(editor, TEMPLATE_SPEC);
  return editor;
}

/** Points a ClusterClass and its patches at the ControlPlaneTemplate. Returns `undefined` if it needs no change. */
export function repointClass(original: Mapping, related: RelatedObjects): ObjectEditor | undefined {
  const path = templateRefOf(original);
  const reference = valueAt(original, path);
  if (kindOf(reference) !== KUBEADM_TEMPLATE) return undefined;
  const editor = new ObjectEditor(original);
  dropServerFields(editor);
  Object.assign(editor.get(path) as Mapping, TYPE);
  for (const key of ['uid', 'resourceVersion']) editor.remove([...path, key]);
  const template = related.templateOf(original);
  if (!template)
    editor.note(path, `now names a ${TYPE.kind}. Its template is not in the input: convert the two together.`);
  if (isLive(original)) {
    const message = "can't change its kind in a ClusterClass that exists. Give the new class another name.";
    editor.note(path, message, 'refusal');
  }
  const earlier = [{ path: [], value: template }];
  const variables = editor.get(dotted('spec.variables'));
  replaceEach(editor, PATCHES, (patch) => {
    if (
      editor.get([...patch, 'external', 'generatePatchesExtension']) ??
      editor.get([...patch, 'external', 'generateExtension'])
    )
      editor.note(patch, `comes from an extension, and no longer applies unless that knows a ${TYPE.kind}.`, 'loss');
    const context = { source: reference, variables, earlier, enabledIf: textOf(editor.get([...patch, 'enabledIf'])) };
    return replaceEach(editor, [...patch, 'definitions'], (at) => convertDefinition(editor, at, context));
  });
  if (isV1beta1(reference)) addPatchedParents(operationsOn(editor.object));
  return editor;
}

function convertDefinition(editor: ObjectEditor, at: Path, context: PatchContext): unknown[] {
  const selector = editor.get([...at, 'selector']);
  if (!isMapping(selector) || kindOf(selector) !== KUBEADM_TEMPLATE) return [editor.get(at)];
  if (textOf(selector['apiVersion']) !== textOf(valueAt(context.source, ['apiVersion']))) {
    editor.note(
      at,
      'is not carried over, which changes nothing. It selects an API version that the class does not use.',
    );
    return [];
  }
  Object.assign(selector, TYPE);
  return replaceEach(editor, [...at, 'jsonPatches'], (operation) => convertOperation(editor, operation, context));
}

/**
 * Replaces each item of a list with those that `convert` returns for its path. It returns what holds the list, or
 * nothing if that emptied it, since Cluster API refuses an empty one.
 */
function replaceEach(editor: ObjectEditor, path: Path, convert: (item: Path) => unknown[]): unknown[] {
  const [list, holder] = [editor.get(path), editor.get(path.slice(0, -1))];
  if (!Array.isArray(list) || list.length === 0) return [holder];
  const items = list.flatMap((_, index) => convert([...path, index]));
  if (items.length > 0) editor.set(path, items);
  else editor.remove(path);
  return items.length > 0 ? [holder] : [];
}

/** The JSON patches that a converted class applies to its ControlPlaneTemplate, in order. */
function operationsOn(clusterClass: Mapping | undefined): unknown[] {
  const listAt = (root: unknown, path: Path): unknown[] => [valueAt(root, path) ?? []].flat();
  return listAt(clusterClass, PATCHES)
    .flatMap((patch) => listAt(patch, ['definitions']))
    .filter((definition) => valueAt(definition, ['selector', 'kind']) === TYPE.kind)
    .flatMap((definition) => listAt(definition, ['jsonPatches']));
}
