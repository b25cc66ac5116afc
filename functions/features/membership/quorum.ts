import { machineNumber } from '../../../lib/api/machine-names.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { isInherited, type Member, type Membership } from '../../model/etcd.ts';
import { isVoter, majorityOf, mayBeMemberOf, obstacleToRemoval, votersOf } from '../../model/members.ts';
import { isQuorumLost, waitForQuorum } from '../../model/outage.ts';
import { isNew, type MachineState, type Pool } from '../../model/pool.ts';
import { storageField, whyNotRestorable } from '../../model/restores.ts';
import { lacksEtcdCa } from '../../model/workload-ca.ts';
import type { Owner } from '../../model/world.ts';
import { reportMachine } from '../machines/rules.ts';

/** Nothing changes without a quorum, nor when most members can't be matched to machines. */
export function requireQuorum({ world, scope, machines, membersWithoutMachine }: Pool<Owner>): Wait | undefined {
  const { etcd } = world;
  if (!etcd.hasQuorum) {
    const storage = etcd.backup ? '' : `set ${storageField(world)}, and `;
    const lastResort =
      whyNotRestorable(world) === undefined
        ? `${storage}an EtcdRestore rebuilds etcd from one of the choices that status.recovery lists once the outage has lasted`
        : 'etcd has to be recovered by hand from a surviving member or a backup';
    return waitForQuorum(world, lastResort);
  }
  // Quorate created this member, but the management cluster was restored from a copy that is older than its Machine.
  const hasLostItsMachine = (member: Member): boolean =>
    scope === 'etcd' && machineNumber(member.name) > 0 && !machines.some((machine) => mayBeMemberOf(machine, member));
  const unmatched = membersWithoutMachine.filter(
    ({ member }) => !member.learner && !isInherited(world, member) && !hasLostItsMachine(member),
  );
  if (unmatched.length < majorityOf(votersOf(etcd).length)) return undefined;
  const urls = unmatched.flatMap(({ member }) => member.peerUrls).join(', ');
  const known = machines.map(({ name, addresses }) => `${name} (${addresses.join(' ') || 'no address'})`).join(', ');
  return wait(
    'MembersUnmatched',
    `Most members match no Machine's address, so Quorate changes nothing. Those members are at ${urls}. The Machines are ${known}.`,
  );
}

export function requireStackedQuorum(pool: ControlPlanePool): Wait | undefined {
  if (lacksEtcdCa(pool.world)) return undefined;
  const [first, ...others] = pool.machines;
  const isStarting = first && isNew(first) && others.length === 0 && !pool.world.etcd.hasQuorum;
  return isStarting ? reportMachine(pool, first) : whyStackedEtcdIsUnfit(pool);
}

export function whyStackedEtcdIsUnfit(pool: Pool<Owner>): Wait | undefined {
  const { workload, etcd } = pool.world;
  if (workload.reachable || etcd.access === 'Direct' || isQuorumLost(pool.world)) return requireQuorum(pool);
  if (etcd.hasQuorum) {
    const remedy = 'Check the load balancer, the network and the API servers.';
    return wait('ApiUnreachable', `The API can't be reached: ${workload.problem}. etcd has a quorum. ${remedy}`, 2000);
  }
  const how = whyNotRestorable(pool.world) === undefined ? 'restore it with an EtcdRestore' : 'recover it by hand';
  if (etcd.members.length > 0) {
    const doubt = `The members that Quorate can't reach may have a quorum. If they are lost for good, ${how} from a surviving member or a backup.`;
    return wait(
      'ApiUnreachable',
      `The API can't be reached, and no member proves a quorum: ${etcd.problem}. ${doubt}`,
      2000,
    );
  }
  // Through a port-forward, a lost quorum looks the same as a broken load balancer.
  const choices = `Check the load balancer and the network. etcd may also have lost its quorum: then restart the stopped members, or ${how} from a backup. A surviving member can be used only if Quorate can reach port 2379 of its machine.`;
  return wait('ApiUnreachable', `The API, and so etcd, can't be reached: ${workload.problem}. ${choices}`, 2000);
}

/** The next step in removing a member. `successors` are the machines that may lead in its place, with the best first. */
export function removeMember(
  etcd: Membership,
  member: Member,
  machine: MachineState | undefined,
  successors: MachineState[],
): Decision {
  const name = machine?.name ?? member.endpoint;
  const obstacle = obstacleToRemoval(etcd, member, name);
  if (obstacle) return obstacle;
  if (!member.leader) return { step: 'remove-member', member: member.id, machine: machine?.name };
  const to = successors.flatMap((each) => (isVoter(each) && each.member?.healthy ? each.member.id : []));
  if (to.length === 0)
    return wait('QuorumAtRisk', `${name} is etcd's leader, and no member that will stay can take over yet.`);
  return { step: 'move-leader', from: member.id, to, machine: machine?.name };
}
