import { KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import type { InfrastructureRef } from '../../lib/api/fields.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { isOwnedBy, type KubeObject } from '../../lib/kube/objects.ts';
import { SECRETS, type Resource } from '../../lib/kube/resources.ts';
import { bootstrapSecretName, machineKindOf } from '../build/machine.ts';
import { handOverParts } from './assembly.ts';
import type { StepContext, StepDefinition } from './step.ts';

type Args = { machine: string; template: InfrastructureRef };

/**
 * Its number stays used. The worker that began it may still send its Machine, so the claim passes to this step, and
 * stays until there is no bootstrap data for that Machine to boot from.
 */
export const abandonMachine: StepDefinition<Args> = {
  claimed: true,
  describe: ({ machine }) => `Give up the unfinished ${machine}`,
  onClaim(record, { machine }, { scope }) {
    delete record[scope].timers[machine];
  },
  async run(args, context) {
    if (await hasAppeared(context, args.machine)) return handOverParts(context, args.machine);
    await Promise.all([
      discard(context, KUBEADM_CONFIGS, args.machine),
      discard(context, SECRETS, bootstrapSecretName(args.machine)),
    ]);
    try {
      await discardInfrastructure(args, context);
    } catch (error) {
      // A broken provider may be why the machine was given up, and must not hold up one from another template.
      await context.record.release(context.scope);
      throw error;
    }
  },
};

/** A Machine that came before its bootstrap data went may be running, and takes its infrastructure along when it goes. */
async function discardInfrastructure({ machine, template }: Args, context: StepContext): Promise<void> {
  if (await hasAppeared(context, machine)) return;
  const kind = await resolveKind(context.clients.kube, template.apiGroup, machineKindOf(template));
  if (kind) await discard(context, kind, machine);
}

async function hasAppeared({ clients, world, owner }: StepContext, name: string): Promise<boolean> {
  const machine = await clients.kube.get(MACHINES, { ...world.key, name });
  return machine !== undefined && isOwnedBy(machine, owner);
}

async function discard(
  { clients, world, owner }: StepContext,
  kind: Resource<KubeObject>,
  name: string,
): Promise<void> {
  const part = await clients.kube.get(kind, { ...world.key, name });
  if (part && isOwnedBy(part, owner)) await clients.kube.delete(kind, part.metadata);
}
