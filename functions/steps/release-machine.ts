import { ANNOTATION } from '../../lib/api/names.ts';
import { patchMachine, type StepDefinition } from './step.ts';

export const releaseMachine: StepDefinition<{ machine: string }> = {
  claimed: true,
  describe: ({ machine }) => `Let ${machine} be destroyed: it is not a member`,
  run: ({ machine }, context) =>
    patchMachine(context, machine, { metadata: { annotations: { [ANNOTATION.memberHook]: null } } }),
};
