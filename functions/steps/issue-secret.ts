import { LABEL, MANAGER, SECRET_TYPE, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { ownerReference, type KubeObject } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { secretData } from '../build/secrets.ts';
import type { StepContext, StepDefinition } from './step.ts';

export const issueSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Issue the cluster's "${purpose}" Secret`,
  run: async ({ purpose }, context) => storeSecret(context, purpose, await secretData(purpose, context)),
};

/** The cluster's CAs outlive a ControlPlane, so that another one can serve the same data. */
export function keeperOfSecrets({ world, scope, owner }: StepContext): KubeObject {
  return scope === 'etcd' ? owner : (world.cluster ?? owner);
}

/** Creates it, or replaces the version that was observed. Of two workers that race, one wins and one gets a conflict. */
export async function storeSecret(
  context: StepContext,
  purpose: SecretPurpose,
  stringData: Record<string, string>,
): Promise<void> {
  const { ports, world, vault } = context;
  const existing = vault[purpose];
  const ownerReferences = existing?.metadata.ownerReferences ?? [ownerReference(keeperOfSecrets(context))];
  if (existing) {
    await ports.kube.replace(SECRETS, { ...existing, metadata: { ...existing.metadata, ownerReferences }, stringData });
    return;
  }
  const metadata = {
    name: secretName(world.key.name, purpose),
    namespace: world.key.namespace,
    labels: { [LABEL.clusterName]: world.key.name, [LABEL.managedBy]: MANAGER },
    ownerReferences,
  };
  await ports.kube.create(SECRETS, { metadata, type: SECRET_TYPE, stringData });
}
