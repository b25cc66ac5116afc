import { LABEL, MANAGER, type SecretPurpose } from '../../lib/api/names.ts';
import { ownerReference } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { keeperOfSecrets } from './issue-secret.ts';
import type { StepContext, StepDefinition } from './step.ts';

export const adoptSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Adopt the cluster's "${purpose}" Secret`,
  run: ({ purpose }, context) => ownSecret(context, purpose),
};

/** Unless it has an owner. */
export async function ownSecret(context: StepContext, purpose: SecretPurpose): Promise<void> {
  const metadata = context.vault[purpose]?.metadata;
  if (!metadata || metadata.ownerReferences?.length) return;
  const labels = { [LABEL.clusterName]: context.world.key.name, [LABEL.managedBy]: MANAGER };
  const ownerReferences = [ownerReference(keeperOfSecrets(context))];
  const { resourceVersion } = metadata;
  await context.ports.kube.patch(SECRETS, metadata, { metadata: { resourceVersion, labels, ownerReferences } });
}
