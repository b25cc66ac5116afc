import { isDeepStrictEqual } from 'node:util';
import { InfrastructureRef } from '../../../lib/api/fields.ts';
import type { MachineOwner } from '../../model/world.ts';
import type { Lookup } from '../review/lookup.ts';
import { baselineOf } from '../review/moved-objects.ts';
import type { Write } from '../review/write.ts';
import { INFRASTRUCTURE_REF } from '../validation/machine-template.ts';

/** Warns of a newly named machine template that doesn't exist. It is no error, since it may come later in the same file. */
export async function missingTemplateWarnings({ written, stored }: Write, lookup: Lookup): Promise<string[]> {
  const before = referencesOf(baselineOf<MachineOwner>(written, stored));
  const warnings = Object.entries(referencesOf(written)).map(async ([field, given]) => {
    const reference = InfrastructureRef.safeParse(given).data;
    if (!reference || isDeepStrictEqual(given, before[field])) return [];
    const { apiGroup, kind, name } = reference;
    const missing = await lookup.whatIsMissing(reference);
    if (missing === undefined) return [];
    return missing === 'kind'
      ? `${field}: no installed provider has the kind ${kind} in ${apiGroup}. No machine is created until one does.`
      : `${field}: the ${kind} "${name}" does not exist in this namespace. No machine is created until it does.`;
  });
  return (await Promise.all(warnings)).flat();
}

function referencesOf(owner: MachineOwner | undefined): Record<string, InfrastructureRef | undefined> {
  const etcd = owner?.kind === 'ControlPlane' ? owner.spec.etcdClusterTemplate?.spec : undefined;
  return {
    [INFRASTRUCTURE_REF]: owner?.spec.machineTemplate.spec.infrastructureRef,
    [`spec.etcdClusterTemplate.${INFRASTRUCTURE_REF}`]: etcd?.machineTemplate?.spec?.infrastructureRef,
  };
}
