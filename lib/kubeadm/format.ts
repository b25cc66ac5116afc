import { coerce } from 'semver';
import { stringify } from 'yaml';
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

/** Takes either form. v1beta3 has a map, in which the last value of a repeated flag wins. */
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

/** kubeadm and cloud-init read YAML 1.1, in which `on` and `0640` need quotes. */
export function toYaml(document: object): string {
  return stringify(document, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false, blockQuote: 'literal' });
}
