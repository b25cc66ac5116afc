import { ownerReference } from '../../lib/kube/objects.ts';
import { handOverParts } from './assembly.ts';
import { patchMachine, type StepDefinition } from './step.ts';

export const adoptMachine: StepDefinition<{ machine: string }> = {
  describe: ({ machine }) => `Take back ${machine}, which has lost its owner`,
  async run({ machine }, context) {
    await handOverParts(context, machine);
    // The Cluster may have taken it for a stray. As an owner, it would delete it out of turn.
    const ownerReferences = [ownerReference(context.owner, 'controller')];
    await patchMachine(context, machine, { metadata: { ownerReferences } });
  },
};
