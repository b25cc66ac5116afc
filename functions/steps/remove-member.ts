import type { MemberId } from '../../lib/etcd/api.ts';
import { dialVoter, type StepDefinition } from './step.ts';

export const removeMember: StepDefinition<{ member: MemberId; machine?: string }> = {
  claimed: true,
  describe: ({ member, machine }) => `Remove member ${member}${machine ? ` of ${machine}` : ', which has no machine'}`,
  run: ({ member }, context) => dialVoter(context, member).remove(member),
};
