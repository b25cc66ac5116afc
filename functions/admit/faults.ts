import type { MachineMetadata } from '../../lib/api/fields.ts';
import { ANNOTATION, GROUP, LABEL } from '../../lib/api/names.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';

/** One reason to refuse a write, and the rules that both kinds share. */
export interface Fault {
  field: string;
  value: unknown;
  /** What is wrong, and the way out. */
  advice: string;
}

export function describeFault({ field, value, advice }: Fault): string {
  return `${field}: ${JSON.stringify(value)} ${advice}`;
}

/** A fault that is already stored is let through, so that an object from before a rule can still be changed and deleted. */
export function newFaults<T>(faultsOf: (object: T) => Fault[], written: T, stored: T | undefined): Fault[] {
  const known = new Set(stored === undefined ? [] : faultsOf(stored).map(describeFault));
  return faultsOf(written).filter((fault) => !known.has(describeFault(fault)));
}

const MAX_NAME = 63;

export function nameFaults({ metadata: { name } }: KubeObject): Fault[] {
  if (name.length <= MAX_NAME) return [];
  const advice = `has ${name.length} characters, and must fit in a label. Use at most ${MAX_NAME}.`;
  return [{ field: 'metadata.name', value: name, advice }];
}

const RESERVED: readonly string[] = [
  LABEL.clusterName,
  LABEL.controlPlane,
  LABEL.controlPlaneName,
  ANNOTATION.memberHook,
];

export function machineMetadataFaults(metadata: MachineMetadata | undefined): Fault[] {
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
