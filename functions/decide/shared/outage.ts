import { secretName } from '../../../lib/api/names.ts';
import { GRANT_ACCESS } from '../../../lib/etcd/api.ts';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import { isAdopting } from '../../observe/adoption.ts';
import { isReplacing } from '../../observe/succession.ts';
import type { Failure, World } from '../../observe/world.ts';
import { keeperScope } from '../care/keeper.ts';
import { wait, type Wait } from '../decision.ts';

/** What is known when a member fails Quorate. The advice for a lost quorum is a restore, so that takes evidence. */

export const ISOLATED = 'its etcd member answers clients, but is cut off from its peers';

const failedWith = ({ membership }: World, failure: Failure): string[] =>
  Object.entries(membership.failures ?? {}).flatMap(([route, its]) => (its === failure ? route : []));

/** API servers answer only from a quorum. In a restore, or beside another etcd, it may not be this one's. */
export function servesApi(world: World): boolean {
  const usesIt = keeperScope(world) === 'controlPlane' || world.controlPlane?.spec.etcdClusterRef !== undefined;
  return world.workload.reachable && usesIt && !isReplacing(world) && failedWith(world, 'foreign').length === 0;
}

/** Too many voters are known to be down or without a leader. One such member proves nothing: it may be in a minority. */
export function isQuorumLost(world: World): boolean {
  const { membership, record, machines } = world;
  if (membership.quorate || servesApi(world)) return false;
  const isLeaderless = failedWith(world, 'leaderless').length > 0;
  const own = machines[keeperScope(world)];
  const voters = record.etcd.endpoints.length > 0 ? record.etcd.endpoints : Object.keys(membership.failures ?? {});
  if (voters.length === 0) return own.length === 0;
  const areAllOnMachines = !record.etcd.inherited?.length && own.every(({ addresses }) => addresses.length > 0);
  const isDown = (endpoint: string): boolean => {
    const failure = membership.failures?.[endpoint];
    if (failure === 'hangs') return isLeaderless;
    if (failure !== 'silent') return failure === 'refused' || failure === 'foreign' || failure === 'leaderless';
    const machine = own.find(({ addresses }) => addresses.some((address) => clientUrl(address) === endpoint));
    return machine ? machine.infrastructureDown : areAllOnMachines && !world.etcdCluster?.spec.adopt;
  };
  return 2 * voters.filter(isDown).length >= voters.length;
}

/** Members that answer clients while the others go on without them. An API server that asks one gets no answer. */
export function isolatedMembers(world: World): string | undefined {
  const endpoints = world.membership.quorate ? failedWith(world, 'leaderless') : [];
  const named = endpoints.map((endpoint) => {
    const machine = world.machines.etcd.find(({ addresses }) => addresses.map(clientUrl).includes(endpoint));
    return machine ? `${machine.name} (${endpoint})` : endpoint;
  });
  if (named.length === 0 || keeperScope(world) !== 'etcd') return undefined;
  return `the etcd member ${named.sort().join(', ')} answers clients but is cut off from its peers, so requests that API servers send to it fail`;
}

/** Why no member has proved a quorum, and what to do. `lastResort` is for one that is lost for good. */
export function withoutQuorum(world: World, lastResort: string): Wait {
  const { trouble = 'no member answers' } = world.membership;
  if (isQuorumLost(world)) {
    const choices = `Quorate changes nothing until a majority is back. Restart the stopped members or mend the network; if they are lost for good, ${lastResort}.`;
    return wait('NoQuorum', `etcd has no quorum: ${trouble}. ${choices}`, 2000);
  }
  const doubt =
    failedWith(world, 'leaderless').length > 0
      ? 'The members that Quorate cannot reach may have a quorum. If they are lost for good, etcd needs a restore.'
      : 'etcd may well have a quorum.';
  const known = servesApi(world) ? 'The API answers, so etcd has a quorum.' : doubt;
  if (failedWith(world, 'denied').length > 0)
    return wait('EtcdAccessDenied', `etcd has authentication on. ${GRANT_ACCESS}. ${known}`, 2000);
  if (failedWith(world, 'untrusted').length > 0) {
    const adopted = isAdopting(world) ? world.etcdCluster?.spec.adopt?.authoritySecretRef.name : undefined;
    const secret = adopted ?? secretName(world.key.name, keeperScope(world) === 'etcd' ? 'managed-etcd' : 'etcd');
    const remedy = 'Put back the CA that they were made with. Until then Quorate changes nothing.';
    return wait(
      'SecretInvalid',
      `The Secret ${secret} does not hold the CA of etcd's members. ${remedy} ${known}`,
      2000,
    );
  }
  const remedy = "Check the network between Quorate's workers and the members, and that their machines are running.";
  return wait('EtcdUnreachable', `Quorate can't ask etcd, and changes nothing: ${trouble}. ${known} ${remedy}`, 2000);
}

/** The CA in the Secret is not the one that the members or the API servers have, and no member vouches for it. */
export function isEtcdCaInDoubt(world: World): boolean {
  const { membership, secrets } = world;
  if (membership.members.length > 0) return false;
  const disagrees = secrets.etcd?.foreign === true || secrets['apiserver-etcd-client']?.foreign === true;
  return disagrees || failedWith(world, 'untrusted').length > 0;
}
