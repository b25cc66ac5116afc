import { LABEL, MANAGER, SECRET_TYPE, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { ownerReference, type KubeObject, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { secretData } from '../build/secrets.ts';
import type { StepContext, StepDefinition } from './step.ts';

type Content = Record<string, string>;

export const issueSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Issue the cluster's "${purpose}" Secret`,
  run: async ({ purpose }, context) => storeIssued(context, purpose, await secretData(purpose, context)),
};

/** The cluster's CAs outlive a ControlPlane, so that another one can serve the same data. */
export function keeperOfSecrets({ world, scope, owner }: StepContext): KubeObject {
  return scope === 'etcd' ? owner : (world.cluster ?? owner);
}

/** A root is a new key that the cluster will trust. The others are made from one, and can be made again. */
export function storeIssued(context: StepContext, purpose: SecretPurpose, content: Content): Promise<void> {
  const roots = context.scope === 'etcd' ? ['managed-etcd'] : ['ca', 'sa', 'proxy', 'etcd'];
  return (roots.includes(purpose) ? storeRoot : storeSecret)(context, purpose, content);
}

/** Creates it, or replaces the version that was observed. Of two workers that race, one wins and one gets a conflict. */
export async function storeSecret(context: StepContext, purpose: SecretPurpose, content: Content): Promise<void> {
  const existing = context.vault[purpose];
  await (existing ? fill(context, existing, content) : create(context, purpose, content));
}

/**
 * A create has no precondition: a frozen worker's would succeed once the Secret that the cluster trusts was deleted. So
 * it carries no key. Every machine is claimed in the record, so writing that proves that none has been made since the
 * decision, and stops any that was decided before the blank. None is decided on a blank, and only a blank takes the key.
 */
async function storeRoot(context: StepContext, purpose: SecretPurpose, content: Content): Promise<void> {
  const blank = context.vault[purpose] ?? (await create(context, purpose));
  await context.record.update((record) => void (record.keysIssued = (record.keysIssued ?? 0) + 1));
  await fill(context, blank, content);
}

function create(context: StepContext, purpose: SecretPurpose, stringData?: Content): Promise<Secret> {
  const { name, namespace } = context.world.key;
  const metadata = {
    name: secretName(name, purpose),
    namespace,
    labels: { [LABEL.clusterName]: name, [LABEL.managedBy]: MANAGER },
    ownerReferences: [ownerReference(keeperOfSecrets(context))],
  };
  return context.clients.kube.create(SECRETS, { metadata, type: SECRET_TYPE, ...(stringData && { stringData }) });
}

function fill(context: StepContext, secret: Secret, stringData: Content): Promise<Secret> {
  const ownerReferences = secret.metadata.ownerReferences ?? [ownerReference(keeperOfSecrets(context))];
  const metadata = { ...secret.metadata, ownerReferences };
  return context.clients.kube.replace(SECRETS, { ...secret, metadata, stringData });
}
