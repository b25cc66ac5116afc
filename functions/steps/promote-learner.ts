import type { MemberId } from '../../lib/etcd/api.ts';
import { dialVoter, type StepDefinition } from './step.ts';

export const promoteLearner: StepDefinition<{ machine: string; member: MemberId }> = {
  claimed: true,
  describe: ({ machine, member }) => `Promote ${machine} (member ${member}), which has caught up`,
  run: ({ member }, context) => dialVoter(context).promote(member),
};
