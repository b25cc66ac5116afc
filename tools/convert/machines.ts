import { UserError } from '../../lib/process/errors.ts';
import { isEmptyValue, isMapping, mapText, Template, textAt, textOf } from '../../lib/manifests/values.ts';
import { dotted, type ObjectEditor } from './object-editor.ts';

/** Converts the machine settings that a KubeadmControlPlane and an EtcdadmCluster share. */

export const INFRASTRUCTURE_REF = 'spec.machineTemplate.spec.infrastructureRef';

/** Since v1beta2, a reference has `apiGroup` instead of `apiVersion`, and no namespace. */
export function convertInfrastructureRef(editor: ObjectEditor): void {
  editor.move({ from: `${INFRASTRUCTURE_REF}.apiVersion`, to: `${INFRASTRUCTURE_REF}.apiGroup`, convert: toGroup });
  const group = dotted(`${INFRASTRUCTURE_REF}.apiGroup`);
  if (textOf(editor.get(group))?.includes('/'))
    editor.note(group, 'must give only the API group once it is filled in.');
  const reference = editor.get(dotted(INFRASTRUCTURE_REF));
  if (isMapping(reference) && 'apiGroup' in reference)
    editor.set(dotted(INFRASTRUCTURE_REF), { apiGroup: reference['apiGroup'], ...reference });
  const namespace = dotted(`${INFRASTRUCTURE_REF}.namespace`);
  if (textOf(editor.get(namespace)) === textOf(editor.get(['metadata', 'namespace']))) editor.remove(namespace);
  else editor.drop(namespace, "The template must be in this object's namespace.");
}

function toGroup(apiVersion: unknown): unknown {
  if (typeof apiVersion !== 'string' && !(apiVersion instanceof Template)) return apiVersion;
  return mapText(apiVersion, (text) => text.replace(/^([\w.-]+)\/.*/s, '$1'));
}

export function requireCloudConfig(editor: ObjectEditor, path: string): void {
  const format = editor.get(dotted(path));
  if (isEmptyValue(format) || format === 'cloud-config' || format instanceof Template) return;
  const name = (textOf(textAt(format, [])) ?? 'not text').slice(0, 40);
  const known: Record<string, string> = { bottlerocket: 'Bottlerocket', ignition: 'Ignition' };
  const lacks = Object.hasOwn(known, name) ? `can't bootstrap machines with ${known[name]}` : 'has no such format';
  throw new UserError(`${path} is ${name}. Quorate ${lacks}: it writes only cloud-config.`);
}
