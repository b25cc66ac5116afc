import { LABEL, MANAGER, SECRET_TYPE, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { ownerReference } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { secretData } from '../build/secrets.ts';
import type { StepContext, StepDefinition } from './step.ts';

export const issueSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Issue the cluster's "${purpose}" Secret`,
  run: async ({ purpose }, context) => storeSecret(context, purpose, await secretData(purpose, context)),
};

/** Creates it, or replaces the version that was observed. Of two workers that race, one wins and one gets a conflict. */
export async function storeSecret(
  { ports, world, vault, scope, owner }: StepContext,
  purpose: SecretPurpose,
  stringData: Record<string, string>,
): Promise<void> {
  const existing = vault[purpose];
  if (existing) {
    await ports.kube.replace(SECRETS, { ...existing, stringData });
    return;
  }
  // The cluster's CAs outlive a ControlPlane, so that another one can serve the same data.
  const keeper = scope === 'etcd' ? owner : (world.cluster ?? owner);
  const metadata = {
    name: secretName(world.key.name, purpose),
    namespace: world.key.namespace,
    labels: { [LABEL.clusterName]: world.key.name, [LABEL.managedBy]: MANAGER },
    ownerReferences: [ownerReference(keeper)],
  };
  await ports.kube.create(SECRETS, { metadata, type: SECRET_TYPE, stringData });
}
