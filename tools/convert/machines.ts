import { KubeadmConfigSpec } from '../../lib/api/kubeadm-config.ts';
import { UserError } from '../../lib/process/errors.ts';
import { isEmptyValue, isMapping, mapText, Template, textAt, textOf } from '../../lib/manifests/values.ts';
import { dotted, type ObjectEditor } from './object-editor.ts';

/** Converts the machine settings that a KubeadmControlPlane and an EtcdadmCluster share. */

export const INFRASTRUCTURE_REF = 'spec.machineTemplate.spec.infrastructureRef';

/** Since v1beta2, a reference has `apiGroup` instead of `apiVersion`, and no namespace. */
export function convertReference(editor: ObjectEditor, path: string): void {
  editor.move({ from: `${path}.apiVersion`, to: `${path}.apiGroup`, convert: toGroup });
  const group = dotted(`${path}.apiGroup`);
  if (textOf(editor.get(group))?.includes('/'))
    editor.note(group, 'must give only the API group once it is filled in.');
  const reference = editor.get(dotted(path));
  if (isMapping(reference) && 'apiGroup' in reference)
    editor.set(dotted(path), { apiGroup: reference['apiGroup'], ...reference });
  for (const key of ['uid', 'resourceVersion', 'fieldPath'])
    editor.leaveOut(dotted(`${path}.${key}`), 'It is found by its name.');
  const namespace = dotted(`${path}.namespace`);
  if (textOf(editor.get(namespace)) === textOf(editor.get(['metadata', 'namespace']))) editor.remove(namespace);
  else editor.drop(namespace, "The template must be in this object's namespace.");
}

function toGroup(apiVersion: unknown): unknown {
  if (typeof apiVersion !== 'string' && !(apiVersion instanceof Template)) return apiVersion;
  return mapText(apiVersion, (text) => text.replace(/^([\w.-]+)\/.*/s, '$1'));
}

export function requireKnownFormat(editor: ObjectEditor, path: string): void {
  const format = editor.get(dotted(path));
  const known = KubeadmConfigSpec.shape.format.unwrap();
  if (isEmptyValue(format) || known.safeParse(format).success || format instanceof Template) return;
  const name = (textOf(textAt(format, [])) ?? 'not text').slice(0, 40);
  const lacks = name === 'bottlerocket' ? "can't bootstrap machines with Bottlerocket" : 'has no such format';
  throw new UserError(`${path} is ${name}. Quorate ${lacks}: it writes only ${known.options.join(' and ')}.`);
}
