import { LABEL, MANAGER, SECRET_TYPE } from '../../../../lib/api/names.ts';
import type { BootstrapData } from '../../../../lib/bootstrap/model.ts';
import { SECRETS } from '../../../../lib/kube/resources.ts';
import type { StepContext } from '../../../effects/step.ts';
import { bootstrapSecretName, partMetadata, type MachineParts, type MachinePlan } from './objects.ts';
import { ensurePart } from './parts.ts';

/** Stores the bootstrap data that Quorate has rendered itself, as a bootstrap provider would. */
export async function storeBootstrapData(
  context: StepContext,
  plan: MachinePlan,
  data: BootstrapData,
): Promise<MachineParts['bootstrap']> {
  const name = bootstrapSecretName(plan.machine);
  const labels = { [LABEL.clusterName]: plan.cluster, [LABEL.managedBy]: MANAGER };
  const metadata = { ...partMetadata(plan), name, labels, annotations: undefined };
  await ensurePart(context, SECRETS, { metadata, type: SECRET_TYPE, stringData: data });
  return { dataSecretName: name };
}
