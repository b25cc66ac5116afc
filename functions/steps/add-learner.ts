import { dialVoter, type StepDefinition } from './step.ts';

export const addLearner: StepDefinition<{ machine: string; peerUrl: string }> = {
  claimed: true,
  describe: ({ machine }) => `Add ${machine} as a learner`,
  run: ({ peerUrl }, context) => dialVoter(context).addLearner(peerUrl),
};
