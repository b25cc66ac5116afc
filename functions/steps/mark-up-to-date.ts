import { MACHINES, UP_TO_DATE } from '../../lib/api/cluster-api.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import type { StepContext, StepDefinition } from './step.ts';

/** Cluster API leaves this condition to a Machine's owner, and adds it up in the Cluster's status. */
export const markUpToDate: StepDefinition<{ machines: string[]; upToDate: boolean }> = {
  quiet: true,
  describe: ({ machines, upToDate }) => `Mark ${machines.join(', ')} as ${upToDate ? 'up to date' : 'outdated'}`,
  async run({ machines, upToDate }, context) {
    await Promise.all(machines.map((name) => mark(context, name, upToDate)));
  },
};

async function mark({ clients, world, owner }: StepContext, name: string, upToDate: boolean): Promise<void> {
  const machine = await clients.kube.get(MACHINES, { ...world.key, name });
  if (!machine) return;
  const { resourceVersion, generation } = machine.metadata;
  const condition = {
    type: UP_TO_DATE,
    status: upToDate ? 'True' : 'False',
    reason: upToDate ? 'UpToDate' : 'NotUpToDate',
    message: upToDate ? '' : `* It does not match the spec of ${owner.kind} ${owner.metadata.name}`,
    lastTransitionTime: timestamp(clients.now()),
    observedGeneration: generation,
  };
  const conditions = [...(machine.status?.conditions ?? []).filter(({ type }) => type !== UP_TO_DATE), condition];
  // The patch replaces the whole list, so it must not land on top of one of Cluster API's.
  await clients.kube.patch(
    MACHINES,
    machine.metadata,
    { metadata: { resourceVersion }, status: { conditions } },
    'status',
  );
}
