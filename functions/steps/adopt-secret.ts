import { LABEL, MANAGER, type SecretPurpose } from '../../lib/api/names.ts';
import { ownerReference } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { keeperOfSecrets } from './issue-secret.ts';
import type { StepContext, StepDefinition } from './step.ts';

export const adoptSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Adopt the cluster's "${purpose}" Secret`,
  run: ({ purpose }, context) => ownSecret(context, purpose),
};

/** Makes it Quorate's to renew, and gives it an owner unless it has one. */
export async function ownSecret(context: StepContext, purpose: SecretPurpose): Promise<void> {
  const metadata = context.vault[purpose]?.metadata;
  const owned = Boolean(metadata?.ownerReferences?.length);
  if (!metadata || (owned && metadata.labels?.[LABEL.managedBy] === MANAGER)) return;
  const labels = { [LABEL.clusterName]: context.world.key.name, [LABEL.managedBy]: MANAGER };
  const ownerReferences = owned ? undefined : [ownerReference(keeperOfSecrets(context))];
  const { resourceVersion } = metadata;
  await context.ports.kube.patch(SECRETS, metadata, { metadata: { resourceVersion, labels, ownerReferences } });
}
