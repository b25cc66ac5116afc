import { format } from 'node:util';
import { RULE_MESSAGES } from '../../../lib/api/cel-rules.ts';
import type { Arg, MachineMetadata } from '../../../lib/api/fields.ts';
import { timeZoneProblem, type MaintenanceWindow } from '../../../lib/api/maintenance-window.ts';
import { ANNOTATION, GROUP, LABEL } from '../../../lib/api/names.ts';
import { flagName } from '../../../lib/api/owned-flags.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** The rules that apply to both a ControlPlane and an EtcdCluster. */

export const CONFIGURATION = 'spec.kubeadmConfigSpec.clusterConfiguration';

const MAX_NAME = 63;

export function nameErrors({ metadata: { name } }: KubeObject): ValidationError[] {
  // An object that uses `generateName` has no name yet during mutation.
  if (!name || name.length <= MAX_NAME) return [];
  const advice = `has ${name.length} characters, and must fit in a label. Use at most ${MAX_NAME}.`;
  return [{ field: 'metadata.name', value: name, advice }];
}

export function replicaErrors(replicas = 1): ValidationError[] {
  const advice = 'must be at least 1. To stop every machine, delete the Cluster.';
  return replicas < 1 ? [{ field: 'spec.replicas', value: replicas, advice, inCrd: true }] : [];
}

export function memberCountErrors(replicas = 1): ValidationError[] {
  if (replicas < 1 || replicas % 2 !== 0) return replicaErrors(replicas);
  const advice = format(RULE_MESSAGES.evenMembers, replicas - 1, replicas + 1);
  return [{ field: 'spec.replicas', value: replicas, advice, inCrd: true }];
}

export function windowErrors(window: MaintenanceWindow | undefined): ValidationError[] {
  const advice = window && timeZoneProblem(window.timeZone);
  return advice ? [{ field: 'spec.maintenanceWindow.timeZone', value: window?.timeZone, advice }] : [];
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

/** A flag that must be removed needs no other error. */
export const withoutOwned = (owned: readonly string[], args: Arg[] = []): Arg[] =>
  args.filter(({ name }) => !owned.includes(flagName(name)));

/** A flag is written as `--name=value`, so no program could read one whose name has dashes in front, or a value. */
export function flagNameErrors(field: string, args: Arg[] = []): ValidationError[] {
  return args
    .filter(({ name }) => /^-|[\s=]/.test(name))
    .map(({ name }) => ({
      field,
      value: name,
      advice: `is not a flag's name. Give the name alone, without leading dashes or a value: "${flagName(name)}".`,
    }));
}

// The label with the Cluster's name is not reserved, because a ClusterClass always puts it in the template.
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
