import type { ApiServerPool, ControlPlanePool } from '../../model/api-server-pool.ts';
import { namesOf, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isReachedThroughApi, knownClusterId } from '../../model/etcd.ts';
import { isNew } from '../../model/pool.ts';
import { firstAllowed } from '../../model/rule-list.ts';
import { isEtcdUnseen, needsApiServerToSeeEtcd } from '../../model/unseen-etcd.ts';
import { reportMachine } from '../machines/rules.ts';
import { deleteFailedJoiners, repairApiServers, skipImpossibleDrain } from './rules.ts';

/** Repairs usually wait for etcd. But where only an API server can show etcd to Quorate, they would wait for ever. */
export function repairWhileEtcdIsUnseen(pool: ControlPlanePool): Decision {
  if (pool.world.workload.reachable || !needsApiServerToSeeEtcd(pool.world, pool.now)) return undefined;
  return firstAllowed(pool, [deleteFailedJoiners, skipImpossibleDrain, repairApiServers, reportChanges, reportLostApi]);
}

/** A first machine that is booting, one whose provider reports it as down, or the last ones on their way out. */
function reportChanges(pool: ControlPlanePool): Decision[] {
  const { machines, active } = pool;
  return machines
    .filter((machine) => active.length === 0 || machine.state === 'sick' || (isNew(machine) && machine.isFirst))
    .map((machine) => reportMachine(pool, machine));
}

export function reportLostApi({ world, active }: ApiServerPool): Wait | undefined {
  const hasSeenEtcd = isReachedThroughApi(world) || knownClusterId(world) !== undefined;
  if (world.workload.reachable || active.length === 0 || !hasSeenEtcd || !isEtcdUnseen(world)) return undefined;
  const what = `The API can't be reached, and without it Quorate can't see etcd: ${world.workload.problem}.`;
  const restart = `If the API servers are lost for good, delete the Machines ${namesOf(active)}, and Quorate starts a new one.`;
  return wait('ApiUnreachable', `${what} Check the load balancer and the machines. ${restart}`, 2000);
}
