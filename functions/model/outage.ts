import { secretName } from '../../lib/api/names.ts';
import { GRANT_ACCESS } from '../../lib/etcd/api.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { wait, type Wait } from './decision.ts';
import { hasRestoredEtcd, isAdopting, type ProbeFailure } from './etcd.ts';
import { hasForwarder } from './forwarders.ts';
import { adviceWithoutContact } from './routes.ts';
import type { World } from './world.ts';

/** What is known when members don't answer. The advice for a lost quorum is a restore, so saying so takes evidence. */

export const ISOLATED = 'its etcd member answers clients, but is cut off from its peers';

const routesFailingWith = ({ etcd }: World, failure: ProbeFailure): string[] =>
  Object.entries(etcd.failures ?? {}).flatMap(([route, its]) => (its === failure ? route : []));

/** An API server answers only while its etcd has a quorum. During a restore, its etcd may be the old one. */
export function apiProvesQuorum(world: World): boolean {
  const { workload, etcd } = world;
  const usesThisEtcd = etcd.scope === 'controlPlane' || etcd.mode === 'managed';
  return (
    workload.reachable && usesThisEtcd && !hasRestoredEtcd(world) && routesFailingWith(world, 'foreign').length === 0
  );
}

/** Too many voters are known to be down or without a leader. One such member proves nothing: it may be in a minority. */
export function isQuorumLost(world: World): boolean {
  const { etcd, record } = world;
  if (etcd.hasQuorum || apiProvesQuorum(world)) return false;
  const isLeaderless = routesFailingWith(world, 'leaderless').length > 0;
  const machines = world.machines[etcd.scope];
  const voters = record.etcd.endpoints.length > 0 ? record.etcd.endpoints : Object.keys(etcd.failures ?? {});
  if (voters.length === 0) return machines.length === 0;
  const areAllOnMachines = !record.etcd.inherited?.length && machines.every(({ addresses }) => addresses.length > 0);
  const isDown = (endpoint: string): boolean => {
    const failure = etcd.failures?.[endpoint];
    if (failure === 'hangs') return isLeaderless;
    const isSilent = failure === 'silent' || failure === 'unreached' || failure === 'tunnel';
    if (!isSilent) return failure === 'refused' || failure === 'foreign' || failure === 'leaderless';
    const machine = machines.find(({ addresses }) => addresses.some((address) => clientUrl(address) === endpoint));
    return machine ? machine.infrastructureDown : areAllOnMachines && !world.etcdCluster?.spec.adopt;
  };
  return 2 * voters.filter(isDown).length >= voters.length;
}

/** Names the EtcdCluster's members that answer clients while the others go on without them, if that harms the API. */
export function describeIsolatedMembers(world: World): string | undefined {
  const servers = world.machines.controlPlane;
  // A forwarder stops using such a member within seconds.
  if (servers.length > 0 && servers.every(hasForwarder)) return undefined;
  const endpoints = world.etcd.hasQuorum ? routesFailingWith(world, 'leaderless') : [];
  const named = endpoints.map((endpoint) => {
    const machine = world.machines.etcd.find(({ addresses }) => addresses.map(clientUrl).includes(endpoint));
    return machine ? `${machine.name} (${endpoint})` : endpoint;
  });
  if (named.length === 0 || world.etcd.scope !== 'etcd') return undefined;
  return `the etcd member ${named.sort().join(', ')} answers clients but is cut off from its peers, so requests that API servers send to it fail`;
}

/** Says why no member has proved a quorum, and what to do. `lastResort` is the advice for members that are lost for good. */
export function waitForQuorum(world: World, lastResort: string): Wait {
  const { problem = 'no member answers' } = world.etcd;
  if (isQuorumLost(world)) {
    const choices = `Quorate changes nothing until a majority is back. Restart the stopped members or repair the network; if they are lost for good, ${lastResort}.`;
    return wait('NoQuorum', `etcd has no quorum: ${problem}. ${choices}`, 2000);
  }
  const doubt =
    routesFailingWith(world, 'leaderless').length > 0
      ? 'The members that Quorate cannot reach may have a quorum. If they are lost for good, etcd needs a restore.'
      : 'etcd may well have a quorum.';
  const known = apiProvesQuorum(world) ? 'The API answers, so etcd has a quorum.' : doubt;
  if (routesFailingWith(world, 'denied').length > 0)
    return wait('EtcdAccessDenied', `etcd has authentication on. ${GRANT_ACCESS}. ${known}`, 2000);
  if (routesFailingWith(world, 'untrusted').length > 0) {
    const adopted = isAdopting(world) ? world.etcdCluster?.spec.adopt?.authoritySecretRef.name : undefined;
    const secret = adopted ?? secretName(world.key.name, world.etcd.caSecret);
    const remedy = 'Put back the CA that they were made with. Until then Quorate changes nothing.';
    const message = `The Secret ${secret} does not hold the CA of etcd's members. ${remedy} ${known}`;
    return wait('SecretInvalid', message, 2000);
  }
  const remedy = adviceWithoutContact(world);
  return wait('EtcdUnreachable', `Quorate can't ask etcd, and changes nothing: ${problem}. ${known} ${remedy}`, 2000);
}

/** No member answers under the CA in the Secret, and the members or the API servers are known to have another. */
export function isEtcdCaInDoubt(world: World): boolean {
  const { etcd, secrets } = world;
  if (etcd.members.length > 0) return false;
  const disagrees = secrets.etcd?.fromAnotherCa === true || secrets['apiserver-etcd-client']?.fromAnotherCa === true;
  return disagrees || routesFailingWith(world, 'untrusted').length > 0;
}
