import { KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import { machineNumber } from '../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { ClusterRecord } from '../../lib/api/record.ts';
import { hasReason, type Draft } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { isOwnedBy, ownerReference, type KubeObject, type OwnerReference } from '../../lib/kube/objects.ts';
import { resource, SECRETS, type Resource } from '../../lib/kube/resources.ts';
import { bootstrapSecret, bootstrapSecretName, infrastructureMachine, machineKindOf } from '../build/machine.ts';
import { machineObject, type MachineOrder, type MachineParts, type NewMachine } from '../build/machine.ts';
import type { StepContext } from './step.ts';

/** What the steps that make machines share. The Machine comes last, so one that exists has all its parts. */

export function reserveNumber(record: ClusterRecord, { machine }: NewMachine, { scope, clients }: StepContext): void {
  record.nextMachine = Math.max(record.nextMachine, machineNumber(machine) + 1);
  record[scope].timers[machine] ??= { state: 'joining', since: clients.now() };
}

export function orderFor(plan: NewMachine, { owner, world }: StepContext): MachineOrder {
  return { ...plan, owner, cluster: world.key.name };
}

/** An object of that name will do if an earlier try made it, but never one that belongs to someone else. */
async function ensure<T extends KubeObject>(
  { clients, owner }: StepContext,
  kind: Resource<T>,
  draft: Draft<T>,
): Promise<T> {
  try {
    return await clients.kube.create(kind, draft);
  } catch (error) {
    if (!hasReason(error, 'AlreadyExists')) throw error;
    const existing = await clients.kube.get(kind, draft.metadata);
    if (existing && isOwnedBy(existing, owner)) return existing;
    throw new Error(`${kind.kind} ${draft.metadata.name} exists already, and is not this ${owner.kind}'s`);
  }
}

/** A rebuilt record gives out the number of an unfinished machine again, whose parts may be of another spec or CA. */
export async function ensurePart<T extends KubeObject>(
  context: StepContext,
  kind: Resource<T>,
  draft: Draft<T>,
): Promise<void> {
  const record = context.record.latest.recordMetadata?.uid ?? '';
  const annotations = { ...draft.metadata.annotations, [ANNOTATION.claimedIn]: record };
  const { metadata } = await ensure(context, kind, { ...draft, metadata: { ...draft.metadata, annotations } });
  if ((metadata.annotations?.[ANNOTATION.claimedIn] ?? record) === record) return;
  throw new Error(`${kind.kind} ${metadata.name} is older than the record, so another machine will take its place`);
}

export async function storeBootstrapData(
  context: StepContext,
  order: MachineOrder,
  cloudConfig: string,
): Promise<MachineParts['bootstrap']> {
  await ensurePart(context, SECRETS, bootstrapSecret(order, cloudConfig));
  return { dataSecretName: bootstrapSecretName(order.machine) };
}

export async function assemble(context: StepContext, order: MachineOrder, parts: MachineParts): Promise<void> {
  const template = context.world.blueprints[context.scope]?.template;
  if (!template) throw new Error(`the template ${order.template.name} is gone`);
  const kind = resource(template.apiVersion, machineKindOf(order.template));
  await ensurePart(context, kind, infrastructureMachine(order, template));
  await ensure(context, MACHINES, machineObject(order, parts));
  // Cluster API looks at a Machine once a second, and its providers do nothing until it owns its parts.
  await handOverParts(context, order.machine, { all: true });
}

/** A machine's parts should go when its Machine does. Cluster API sees to that only for some, and only for a control plane. */
export async function handOverParts(context: StepContext, name: string, { all = false } = {}): Promise<void> {
  const { clients, world, scope } = context;
  const machine = await clients.kube.get(MACHINES, { ...world.key, name });
  if (!machine) return;
  if (machine.spec.bootstrap.dataSecretName === bootstrapSecretName(name)) {
    await setOwner(context, SECRETS, bootstrapSecretName(name), ownerReference(machine));
  }
  const { configRef } = machine.spec.bootstrap;
  if (all && configRef?.kind === KUBEADM_CONFIGS.kind)
    await setOwner(context, KUBEADM_CONFIGS, configRef.name, ownerReference(machine, 'controller'));
  if (scope !== 'etcd' && !all) return;
  const { apiGroup, kind, name: part } = machine.spec.infrastructureRef;
  const infrastructure = await resolveKind(clients.kube, apiGroup, kind);
  // This is the reference that Cluster API writes too, so it doesn't matter who comes first.
  if (infrastructure) await setOwner(context, infrastructure, part, ownerReference(machine, 'controller'));
}

async function setOwner(
  { clients, world }: StepContext,
  kind: Resource<KubeObject>,
  name: string,
  owner: OwnerReference,
): Promise<void> {
  try {
    await clients.kube.patch(kind, { ...world.key, name }, { metadata: { ownerReferences: [owner] } });
  } catch (error) {
    if (!hasReason(error, 'NotFound')) throw error;
  }
}
