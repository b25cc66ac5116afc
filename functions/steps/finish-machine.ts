import { handOverParts } from './assembly.ts';
import type { StepDefinition } from './step.ts';

export const finishMachine: StepDefinition<{ machine: string }> = {
  describe: ({ machine }) => `Finish the interrupted creation of ${machine}`,
  async run({ machine }, context) {
    await handOverParts(context, machine);
    await context.record.release(context.scope);
  },
};
