import { coerce } from 'semver';
import { Document, visit, type Scalar } from 'yaml';
import type { Arg } from '../api/fields.ts';

/** kubeadm's two configuration formats, and what differs between them. */

export const V1BETA3 = 'kubeadm.k8s.io/v1beta3';
export const V1BETA4 = 'kubeadm.k8s.io/v1beta4';
export type Format = typeof V1BETA3 | typeof V1BETA4;

export type Fields = Record<string, unknown>;

export function formatFor(kubernetesVersion: string): Format {
  // Coercing drops a pre-release, which has the format of its release.
  const version = coerce(kubernetesVersion);
  if (!version) throw new Error(`${kubernetesVersion} is not a Kubernetes version`);
  return version.compare('1.31.0') < 0 ? V1BETA3 : V1BETA4;
}

/** Converts `extraArgs` from either format. v1beta3 has a map, in which the last value of a repeated flag wins. */
export function argsIn(format: Format, args: unknown): Arg[] | Fields | undefined {
  if (args === undefined || args === null) return undefined;
  const list = Array.isArray(args)
    ? (args as Arg[])
    : Object.entries(fieldsOf(args)).map(([name, value]) => ({ name, value: String(value) }));
  if (list.length === 0) return undefined;
  return format === V1BETA4 ? list : Object.fromEntries(list.map(({ name, value }) => [name, value]));
}

export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Fields) : {};
}

// YAML 1.1 forbids these or takes them for line breaks, and JSON has no escape for them.
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** kubeadm and cloud-init read YAML 1.1, in which `on` and `0640` need quotes. */
export function toYaml(fields: object): string {
  const document = new Document(fields, {
    version: '1.1',
    aliasDuplicateObjects: false,
    // With this tag the library would never quote the text `<<`.
    customTags: (tags) => tags.filter((tag) => typeof tag === 'string' || !tag.tag.endsWith(':merge')),
    merge: false,
  });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string') node.type = quotingFor(node.value);
    },
  });
  return document
    .toString({ lineWidth: 0, blockQuote: 'literal', doubleQuotedAsJSON: true })
    .replace(UNSAFE_IN_YAML, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/**
 * Parsers disagree on unquoted text such as `0o17`, `1e3` and `=`, so text is quoted unless it starts like a word or a
 * path.
 */
function quotingFor(text: string): Scalar.Type | undefined {
  if (text.search(UNSAFE_IN_YAML) >= 0 || /^\s*$/.test(text)) return 'QUOTE_DOUBLE';
  // On one line a key or a certificate needs no indentation, which saves a kilobyte of a machine's user data.
  if (/^-----BEGIN [^"{]*$/.test(text)) return 'QUOTE_DOUBLE';
  if (text.includes('\n')) return /^\n*\t/.test(text) ? 'QUOTE_DOUBLE' : undefined;
  if (/^[A-Za-z/][^\t]*$/.test(text)) return undefined;
  // An escaped quote would break the Jinja in `{{ ds.meta_data["local-ipv4"] }}`.
  return text.includes('"') ? 'QUOTE_SINGLE' : 'QUOTE_DOUBLE';
}
