import { KUBEADM_CONFIGS, MACHINES, type Machine } from '../../../../lib/api/cluster-api.ts';
import { machineNumber } from '../../../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../../../lib/api/names.ts';
import type { ClusterRecord } from '../../../../lib/api/record.ts';
import { hasReason, KubeError, type Draft } from '../../../../lib/kube/api.ts';
import { resolveKind } from '../../../../lib/kube/contract.ts';
import { isOwnedBy, ownerReference, type KubeObject, type OwnerReference } from '../../../../lib/kube/objects.ts';
import { prune } from '../../../../lib/kube/prune.ts';
import { resource, SECRETS, type Resource } from '../../../../lib/kube/resources.ts';
import { unlessGone, type StepContext } from '../../../effects/step.ts';
import { caExpiry } from '../../../model/certificates.ts';
import type { NewMachine } from '../../../model/step.ts';
import type { MachineOwner } from '../../../model/world.ts';
import { describeMachine } from '../../../observe/machines.ts';
import {
  bootstrapSecretName,
  infrastructureMachine,
  machineKindOf,
  machineObject,
  type MachineParts,
  type MachinePlan,
} from './objects.ts';

/** Creating a machine's objects. The Machine comes last, so a Machine that exists has all its parts. */

export function reserveNumber(
  record: ClusterRecord,
  { machine, number }: NewMachine,
  { scope, clients, world }: StepContext,
): void {
  record.nextMachine = Math.max(record.nextMachine, (number ?? machineNumber(machine)) + 1);
  record[scope].timers[machine] ??= { state: 'joining', since: clients.now(), caExpiresAt: caExpiry(world, scope) };
}

export function planOf(machine: NewMachine, { owner, world }: StepContext): MachinePlan {
  return { ...machine, owner: owner as MachineOwner, cluster: world.key.name };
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

/** A rebuilt record may reuse the number of an unfinished machine, whose parts may be from another spec or CA. */
export async function ensurePart<T extends KubeObject>(
  context: StepContext,
  kind: Resource<T>,
  draft: Draft<T>,
): Promise<T> {
  const record = context.record.latest.recordMetadata?.uid ?? '';
  const annotations = { ...draft.metadata.annotations, [ANNOTATION.claimedIn]: record };
  const part = await ensure(context, kind, { ...draft, metadata: { ...draft.metadata, annotations } });
  const { metadata } = part;
  if ((metadata.annotations?.[ANNOTATION.claimedIn] ?? record) === record) return part;
  throw new Error(
    `${kind.kind} ${metadata.name} is left over from an earlier attempt, so another machine will take its place`,
  );
}

export async function createMachineObjects(
  context: StepContext,
  plan: MachinePlan,
  parts: MachineParts,
): Promise<void> {
  const template = context.world.templates[context.scope]?.infrastructure;
  if (!template) throw new Error(`the template ${plan.template.name} is gone`);
  const kind = resource(template.apiVersion, machineKindOf(plan.template));
  await ensurePart(context, kind, infrastructureMachine(plan, template));
  const machine = machineObject(plan, parts);
  const created = await ensure(context, MACHINES, machine).catch((error: unknown) => {
    // Cluster API refuses taints unless a feature gate is on. A repair or a restore may already have deleted the old
    // machines, so this Machine is created without taints. The step that later tries to add them reports the refusal.
    if (!(error instanceof KubeError && error.message.includes('spec.taints'))) throw error;
    return ensure(context, MACHINES, prune({ ...machine, spec: { ...machine.spec, taints: undefined } }));
  });
  // Releasing the claim saves these, which would otherwise take a write of their own.
  const { createdAt, etcdClientExpiresAt } = describeMachine(created, context.owner);
  context.record.stage((record) => {
    const timer = record[context.scope].timers[plan.machine];
    if (timer) Object.assign(timer, { createdAt: timer.createdAt ?? createdAt, etcdClientExpiresAt });
  });
  // Cluster API looks at a Machine once a second, and its providers do nothing until it owns its parts.
  await giveParts(context, created, true, kind);
}

/** Makes the Machine own its parts, so that they go with it. Without `all`, it leaves out those that Cluster API sees to. */
export async function givePartsToMachine(context: StepContext, name: string, { all = false } = {}): Promise<void> {
  const machine = await context.clients.kube.get(MACHINES, { ...context.world.key, name });
  if (machine) await giveParts(context, machine, all);
}

async function giveParts(
  context: StepContext,
  machine: Machine,
  all: boolean,
  infrastructureKind?: Resource<KubeObject>,
): Promise<void> {
  const { clients, scope } = context;
  const { name } = machine.metadata;
  if (machine.spec.bootstrap.dataSecretName === bootstrapSecretName(name)) {
    await setOwner(context, SECRETS, bootstrapSecretName(name), ownerReference(machine));
  }
  const { configRef } = machine.spec.bootstrap;
  if (all && configRef?.kind === KUBEADM_CONFIGS.kind)
    await setOwner(context, KUBEADM_CONFIGS, configRef.name, ownerReference(machine, 'controller'));
  if (scope !== 'etcd' && !all) return;
  const { apiGroup, kind, name: part } = machine.spec.infrastructureRef;
  const infrastructure = infrastructureKind ?? (await resolveKind(clients.kube, apiGroup, kind));
  // This is the reference that Cluster API writes too, so it doesn't matter who comes first.
  if (infrastructure) await setOwner(context, infrastructure, part, ownerReference(machine, 'controller'));
}

async function setOwner(
  { clients, world }: StepContext,
  kind: Resource<KubeObject>,
  name: string,
  owner: OwnerReference,
): Promise<void> {
  await clients.kube.patch(kind, { ...world.key, name }, { metadata: { ownerReferences: [owner] } }).catch(unlessGone);
}
