import { LABEL } from '../../../lib/api/names.ts';
import { EtcdRefusal, type MemberId } from '../../../lib/etcd/api.ts';
import { dialVoter, patchMachine, type StepContext, type StepDefinitions } from '../../effects/step.ts';
import { memberAt } from '../../model/members.ts';
import { dialMember } from '../../observe/etcd.ts';

const MAX_SUCCESSORS = 2;
// Before a change of membership, etcd counts only the peers that have been connected for this long.
const CONNECTED_MS = 5000;

export const membershipSteps = {
  'mark-retiring': {
    describe: ({ machines, retiring }) =>
      `Mark ${machines.join(', ')} as ${retiring ? 'retiring' : 'no longer retiring'}`,
    run({ machines, retiring }, context) {
      const labels = { [LABEL.retiring]: retiring ? 'true' : null };
      return Promise.all(machines.map((name) => patchMachine(context, name, { metadata: { labels } })));
    },
  },

  'add-learner': {
    claimed: true,
    describe: ({ machine }) => `Add ${machine} as a learner`,
    run: ({ peerUrl }, context) => dialVoter(context).addLearner(peerUrl),
  },

  'promote-learner': {
    claimed: true,
    describe: ({ machine, member }) => `Promote ${machine} (member ${member}), which has caught up`,
    run: ({ member }, context) => dialVoter(context).promote(member),
  },

  'move-leader': {
    claimed: true,
    describe: ({ from, machine }) => `Move leadership from ${machine ?? `member ${from}`} to a member that stays`,
    async run({ from, to }, context) {
      const { clients, world, secrets } = context;
      // A leader whose certificate has expired is not healthy, but it is still the one to ask.
      const route = world.etcd.members.find(({ id, expired }) => id === from && expired)?.route;
      const leader = route ? dialMember(clients, world, secrets, route) : dialVoter(context);
      const failures: unknown[] = [];
      // A member can look healthy to Quorate and still be out of the leader's reach. But a request may also just have
      // been lost, so the best successor is tried twice before the next.
      const successors = to.slice(0, MAX_SUCCESSORS);
      for (const successor of [...successors.slice(0, -1), ...successors]) {
        try {
          return await leader.moveLeader(successor);
        } catch (error) {
          if (error instanceof EtcdRefusal) throw error;
          failures.push(error);
        }
      }
      throw new Error(`member ${successors.join(' and ')} did not take over`, { cause: failures[0] });
    },
  },

  'remove-member': {
    claimed: true,
    describe: ({ member, machine }) =>
      `Remove member ${member}${machine ? ` of ${machine}` : ', which has no machine'}`,
    run: ({ member }, context) => dialVoter(context, member, justJoined(context)).remove(member),
  },
} satisfies StepDefinitions;

/** Such a member counts none of its peers as connected yet, and so refuses a removal that any other would accept. */
function justJoined({ world, scope, clients }: StepContext): MemberId[] {
  return world.machines[scope].flatMap(({ name, addresses }) => {
    const isRecent = clients.now() - (world.record[scope].timers[name]?.since ?? 0) < CONNECTED_MS;
    return (isRecent && memberAt(world.etcd, addresses)?.id) || [];
  });
}
