import { ANNOTATION, LABEL, MANAGER, SECRET_TYPE } from '../../../../lib/api/names.ts';
import type { BootstrapData } from '../../../../lib/bootstrap/model.ts';
import { SECRETS } from '../../../../lib/kube/resources.ts';
import type { StepContext } from '../../../effects/step.ts';
import { bootstrapSecretName, partMetadata, type MachineParts, type MachinePlan } from './objects.ts';
import { ensurePart } from './parts.ts';

/**
 * Stores the bootstrap data that Quorate has rendered itself, as a bootstrap provider would. If an earlier try has stored
 * its own, that stays, and the result has the boot certificate which is in that data.
 */
export async function storeBootstrapData(
  context: StepContext,
  plan: MachinePlan,
  data: BootstrapData,
  bootCertificate?: string,
): Promise<Pick<MachineParts, 'bootstrap' | 'bootCertificate'>> {
  const name = bootstrapSecretName(plan.machine);
  const labels = { [LABEL.clusterName]: plan.cluster, [LABEL.managedBy]: MANAGER };
  const annotations = bootCertificate === undefined ? undefined : { [ANNOTATION.bootCertificate]: bootCertificate };
  const metadata = { ...partMetadata(plan), name, labels, annotations };
  const stored = await ensurePart(context, SECRETS, { metadata, type: SECRET_TYPE, stringData: data });
  return {
    bootstrap: { dataSecretName: name },
    bootCertificate: stored.metadata.annotations?.[ANNOTATION.bootCertificate],
  };
}
