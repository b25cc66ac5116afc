import type { StepDefinition } from './step.ts';

export const releaseClaim: StepDefinition<{ claimed: string }> = {
  quiet: true,
  describe: ({ claimed }) => `Release the claim on ${claimed}, which is done or no longer wanted`,
  run: (_, { record, scope }) => record.release(scope),
};
