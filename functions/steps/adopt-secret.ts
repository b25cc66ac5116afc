import { LABEL, MANAGER, type SecretPurpose } from '../../lib/api/names.ts';
import { isOwnedBy, withOwner } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { keeperOfSecrets } from './issue-secret.ts';
import type { StepContext, StepDefinition } from './step.ts';

export const adoptSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Adopt the cluster's "${purpose}" Secret`,
  run: ({ purpose }, context) => ownSecret(context, purpose),
};

/** Makes it Quorate's to renew, and keeps it for as long as the cluster lives, whoever else owns it. */
export async function ownSecret(context: StepContext, purpose: SecretPurpose): Promise<void> {
  const secret = context.vault[purpose];
  const keeper = keeperOfSecrets(context);
  if (!secret || (isOwnedBy(secret, keeper) && secret.metadata.labels?.[LABEL.managedBy] === MANAGER)) return;
  const labels = { [LABEL.clusterName]: context.world.key.name, [LABEL.managedBy]: MANAGER };
  const { resourceVersion } = secret.metadata;
  const metadata = { resourceVersion, labels, ownerReferences: withOwner(secret, keeper) };
  await context.clients.kube.patch(SECRETS, secret.metadata, { metadata });
}
