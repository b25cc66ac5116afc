import { EtcdRefusal, type MemberId } from '../../lib/etcd/api.ts';
import { dial } from '../observe/membership.ts';
import { dialVoter, type StepDefinition } from './step.ts';

const HEIRS = 2;

export const moveLeader: StepDefinition<{ from: MemberId; to: MemberId[]; machine?: string }> = {
  claimed: true,
  describe: ({ from, machine }) => `Move leadership from ${machine ?? `member ${from}`} to a member that stays`,
  async run({ from, to }, context) {
    const { clients, world, vault } = context;
    const route = world.membership.members.find(({ id, expired }) => id === from && expired)?.route;
    const leader = route ? dial(clients, world, vault, route) : dialVoter(context);
    const failures: unknown[] = [];
    // A member can look healthy from here and still be out of the leader's reach. But the request may only have been
    // lost, so the best heir is asked for twice before the next.
    const heirs = to.slice(0, HEIRS);
    for (const heir of [...heirs.slice(0, -1), ...heirs]) {
      try {
        return await leader.moveLeader(heir);
      } catch (error) {
        if (error instanceof EtcdRefusal) throw error;
        failures.push(error);
      }
    }
    throw new Error(`member ${heirs.join(' and ')} did not take over`, { cause: failures[0] });
  },
};
