import { machineDrift } from '../build/machine-metadata.ts';
import { patchMachine, type StepDefinition } from './step.ts';

export const syncMachine: StepDefinition<{ machine: string }> = {
  describe: ({ machine }) => `Bring the labels, annotations and deadlines of ${machine} up to date`,
  async run({ machine }, context) {
    const facts = context.world.machines[context.scope].find(({ name }) => name === machine);
    const patch = facts && machineDrift(context.owner, facts);
    if (patch) await patchMachine(context, machine, patch);
  },
};
