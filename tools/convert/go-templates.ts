import { parseValue } from '../../lib/manifests/documents.ts';
import { isMapping, TEMPLATE_LOGIC } from '../../lib/manifests/values.ts';

/** The Go templates with which a ClusterClass computes the YAML of a patch's value. */

const SHAPES_THE_YAML = /-\}\}|:=|\bn?indent\b|\{\{ *\/\*/;

/** The mapping or list that a template gives, if its actions stand only for single values. */
export function structureOf(template: string): unknown {
  const value = TEMPLATE_LOGIC.test(template) || SHAPES_THE_YAML.test(template) ? undefined : parseValue(template);
  return isMapping(value) || Array.isArray(value) ? value : undefined;
}

/** The expression for `valueFrom.variable`, which may be a path such as `proxy.hosts[0]`. */
function expressionOf(variable: string): string {
  if (/^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(variable)) return `.${variable}`;
  const keys = variable.match(/\[\d+\]|[^.[]+/g) ?? [];
  return `(index . ${keys.map((key) => (key.startsWith('[') ? key.slice(1, -1) : JSON.stringify(key))).join(' ')})`;
}

export const variableAsTemplate = (variable: string): string => `{{ toJson ${expressionOf(variable)} }}`;

/** One item of a list of flags, given the template of its value. */
export function flagTemplate(name: string, value: string): string {
  // An empty action keeps a `{{-` from trimming the space after the colon.
  const start = value.trimStart().startsWith('{{-') ? '{{ "" }}' : '';
  return `name: ${JSON.stringify(name)}\nvalue: ${start}${value.trim().replaceAll('\n', '\n  ')}\n`;
}

/** A list of flags, given the variable that holds them as a mapping. Go sorts them by name. */
export function flagsTemplate(variable: string): string {
  const flag = '{ name: {{ toJson $name }}, value: {{ toJson $value }} }';
  return `[{{ range $name, $value := ${expressionOf(variable)} }}${flag}, {{ end }}]\n`;
}
