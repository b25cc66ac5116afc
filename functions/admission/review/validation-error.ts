import type { Arg, MachineMetadata } from '../../../lib/api/fields.ts';
import { ANNOTATION, GROUP, LABEL } from '../../../lib/api/names.ts';
import { flagName } from '../../../lib/api/owned-flags.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';

/** One reason to refuse a write, and the rules that both kinds share. */
export interface ValidationError {
  field: string;
  value: unknown;
  /** What is wrong, and the way out. */
  advice: string;
  /** A rule in `lib/api/cel-rules.ts` refuses it too. */
  inCrd?: boolean;
  /** More than `value` shows. If this changes, a stored error counts as a new one. */
  scope?: unknown;
}

export const CONFIGURATION = 'spec.kubeadmConfigSpec.clusterConfiguration';

const MAX_SHOWN = 200;

export function formatError({ field, value, advice }: ValidationError): string {
  if (value === undefined) return `${field}: ${advice}`;
  const shown = JSON.stringify(value);
  return `${field}: ${shown.length > MAX_SHOWN ? `${shown.slice(0, MAX_SHOWN)}…` : shown} ${advice}`;
}

/** A error that is already stored is let through, so that an object from before a rule can still be changed and deleted. */
export function newErrors<T>(
  errorsOf: (object: T) => ValidationError[],
  written: T,
  stored: T | undefined,
): ValidationError[] {
  const known = new Set(stored === undefined ? [] : errorsOf(stored).map((error) => JSON.stringify(error)));
  return errorsOf(written).filter((error) => !known.has(JSON.stringify(error)));
}

const MAX_NAME = 63;

export function nameErrors({ metadata: { name } }: KubeObject): ValidationError[] {
  // With `generateName`, there is none yet during mutation.
  if (!name || name.length <= MAX_NAME) return [];
  const advice = `has ${name.length} characters, and must fit in a label. Use at most ${MAX_NAME}.`;
  return [{ field: 'metadata.name', value: name, advice }];
}

export function replicaErrors(replicas: number, areMembers: boolean): ValidationError[] {
  const error = (advice: string): ValidationError[] => [
    { field: 'spec.replicas', value: replicas, advice, inCrd: true },
  ];
  if (replicas < 1) return error('must be at least 1. To stop every machine, delete the Cluster.');
  if (!areMembers || replicas % 2 !== 0) return [];
  return error(`must be odd, since these are etcd members. Use ${replicas - 1} or ${replicas + 1}.`);
}

export function flagErrors(
  field: string,
  args: Arg[] | undefined,
  owned: readonly string[],
  adviceFor: (flag: string) => string,
): ValidationError[] {
  return (args ?? [])
    .filter(({ name }) => owned.includes(flagName(name)))
    .map(({ name }) => ({
      field,
      value: name,
      advice: adviceFor(flagName(name)),
      inCrd: owned.includes(name.replaceAll('_', '-')),
    }));
}

// Not the cluster's name, which a ClusterClass always puts there.
const RESERVED: readonly string[] = [LABEL.controlPlane, LABEL.controlPlaneName, ANNOTATION.memberHook];

export function machineMetadataErrors(metadata: MachineMetadata | undefined): ValidationError[] {
  return (['labels', 'annotations'] as const).flatMap((part) =>
    Object.keys(metadata?.[part] ?? {})
      .filter((key) => RESERVED.includes(key) || key.startsWith(`${GROUP}/`))
      .map((key) => ({
        field: `spec.machineTemplate.metadata.${part}`,
        value: key,
        advice: 'is reserved: Quorate sets it on the Machines that need it. Remove it.',
      })),
  );
}
