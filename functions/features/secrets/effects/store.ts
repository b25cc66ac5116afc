import { LABEL, MANAGER, SECRET_TYPE, secretName, type SecretPurpose } from '../../../../lib/api/names.ts';
import { ROTATED_KEYS, ROTATION_ENTRIES, type RotationState } from '../../../../lib/api/rotation.ts';
import { isOwnedBy, ownerReference, withOwner, type KubeObject, type Secret } from '../../../../lib/kube/objects.ts';
import { SECRETS } from '../../../../lib/kube/resources.ts';
import { publicKeyHash } from '../../../../lib/pki/keys.ts';
import type { StepContext } from '../../../effects/step.ts';
import { requestsOf } from '../../../model/rotation.ts';
import { purposeOf } from '../../../model/trust.ts';
import { ETCD_SECRETS, type World } from '../../../model/world.ts';

type Content = Record<string, string>;

/** The control plane's Secrets belong to the Cluster, so that another control plane can later serve the same data. */
function ownerOfSecret({ world, scope, owner }: StepContext, purpose: SecretPurpose): KubeObject {
  return scope === 'etcd' && ETCD_SECRETS.includes(purpose) ? owner : (world.cluster ?? owner);
}

export function storeIssued(context: StepContext, purpose: SecretPurpose, content: Content): Promise<void> {
  const roots = context.scope === 'etcd' ? ['managed-etcd'] : ['ca', 'sa', 'proxy', 'etcd'];
  if (!roots.includes(purpose)) return storeSecret(context, purpose, content);
  return storeRoot(context, purpose, withGeneration(context.world, purpose, content));
}

/** A key that has just been generated needs no rotation, also if the cluster's data and its spec are from a backup. */
function withGeneration(world: World, purpose: SecretPurpose, content: Content): Content {
  const key = ROTATED_KEYS.find((each) => purposeOf(world, each) === purpose);
  const { generation = 0, secretRef } = (key && requestsOf(world, world.etcd.mode === 'stacked')[key]) ?? {};
  if (generation <= 0 || secretRef) return content;
  const state: RotationState = { generation, key: publicKeyHash(content['tls.key'] ?? '') ?? '', retired: [] };
  return { ...content, [ROTATION_ENTRIES.state]: JSON.stringify(state) };
}

/** Creates it, or replaces the version that was observed. Of two workers that race, one wins and one gets a conflict. */
export async function storeSecret(context: StepContext, purpose: SecretPurpose, content: Content): Promise<void> {
  const existing = context.secrets[purpose];
  await (existing ? fill(context, purpose, existing, content) : create(context, purpose, content));
}

/**
 * A new CA or signing key must never reach a cluster that has machines, not even from a worker that stalled.
 *
 * A create has no precondition, so a stalled worker's create would succeed if the real Secret had been deleted meanwhile.
 * So the Secret is created empty. Then the record is written: since every machine is claimed there, a write that succeeds
 * proves that none has been claimed since the decision, and it makes any claim that was decided earlier fail. No machine
 * is created while the Secret is empty, and only that empty version of the Secret is filled.
 */
export async function storeRoot(context: StepContext, purpose: SecretPurpose, content: Content): Promise<void> {
  const empty = context.secrets[purpose] ?? (await create(context, purpose));
  await context.record.update((record) => void (record.keysIssued = (record.keysIssued ?? 0) + 1));
  await fill(context, purpose, empty, content);
}

/** Makes a Secret Quorate's to renew, and keeps it for as long as the cluster exists, whoever else owns it. */
export async function takeOverSecret(context: StepContext, purpose: SecretPurpose): Promise<void> {
  const secret = context.secrets[purpose];
  const owner = ownerOfSecret(context, purpose);
  if (!secret || (isOwnedBy(secret, owner) && secret.metadata.labels?.[LABEL.managedBy] === MANAGER)) return;
  const labels = { [LABEL.clusterName]: context.world.key.name, [LABEL.managedBy]: MANAGER };
  const { resourceVersion } = secret.metadata;
  const metadata = { resourceVersion, labels, ownerReferences: withOwner(secret, owner) };
  await context.clients.kube.patch(SECRETS, secret.metadata, { metadata });
}

function create(context: StepContext, purpose: SecretPurpose, stringData?: Content): Promise<Secret> {
  const { name, namespace } = context.world.key;
  const metadata = {
    name: secretName(name, purpose),
    namespace,
    labels: { [LABEL.clusterName]: name, [LABEL.managedBy]: MANAGER },
    ownerReferences: [ownerReference(ownerOfSecret(context, purpose))],
  };
  return context.clients.kube.create(SECRETS, { metadata, type: SECRET_TYPE, ...(stringData && { stringData }) });
}

function fill(context: StepContext, purpose: SecretPurpose, secret: Secret, stringData: Content): Promise<Secret> {
  const ownerReferences = secret.metadata.ownerReferences ?? [ownerReference(ownerOfSecret(context, purpose))];
  const metadata = { ...secret.metadata, ownerReferences };
  // An adopted Secret with etcd's CA certificate may also have that CA's key, which must not outlast a rotation.
  const { 'tls.key': _, ...data } = secret.data ?? {};
  return context.clients.kube.replace(SECRETS, { ...secret, metadata, data, stringData });
}
