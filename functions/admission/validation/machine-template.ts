import type { InfrastructureRef } from '../../../lib/api/fields.ts';
import { GROUP } from '../../../lib/api/names.ts';
import type { ValidationError } from '../review/validation-error.ts';

export const INFRASTRUCTURE_REF = 'spec.machineTemplate.spec.infrastructureRef';

// Cluster API's contracts give these endings to the templates of other things. A machine's may have any other name.
const OTHER_KINDS = /(Cluster|ControlPlane|Config|MachinePool)Template$/;
const OTHER_GROUPS = /^((bootstrap|controlplane|addons|ipam|runtime)\.)?cluster\.x-k8s\.io$/;

/** Refuses a reference that no provider's machine template can have. The CRD's schema reports missing fields. */
export function infrastructureRefErrors({ apiGroup, kind }: Partial<InfrastructureRef> = {}): ValidationError[] {
  const errors: ValidationError[] = [];
  if (kind !== undefined && OTHER_KINDS.test(kind)) {
    const advice = "is not a template for machines. Give your provider's, such as AWSMachineTemplate.";
    errors.push({ field: `${INFRASTRUCTURE_REF}.kind`, value: kind, advice });
  }
  if (
    apiGroup !== undefined &&
    (!/^[^/]+\.[^/]+$/.test(apiGroup) || OTHER_GROUPS.test(apiGroup) || apiGroup === GROUP)
  ) {
    const advice =
      "is not an infrastructure provider's API group. Give one without a version, such as infrastructure.cluster.x-k8s.io.";
    errors.push({ field: `${INFRASTRUCTURE_REF}.apiGroup`, value: apiGroup, advice });
  }
  return errors;
}
