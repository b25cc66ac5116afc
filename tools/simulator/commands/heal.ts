import { ANNOTATION } from '../../../lib/api/names.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { hasQuorum, isRunning, votersIn } from '../../model/etcd.ts';
import { amend, find, insert, remove } from '../../model/objects.ts';
import { changeProvider, hasStableEndpoints, type State } from '../../model/state.ts';
import { isApiUp } from '../../model/workload.ts';
import { TEMPLATE_FLAWS } from '../cluster/manifests.ts';
import * as query from '../cluster/queries.ts';
import type { Simulation } from '../engine/simulation.ts';
import { changeSpec, OTHER_HOOK, setPause } from './edits.ts';
import { expectFaultTriggered, isPartition, restart, resumeWorker } from './faults.ts';
import { setForwarderStopped } from './forwarders.ts';
import { allowRollouts } from './turns.ts';

/** Ends everything that would keep the cluster from converging. Dead machines stay dead if the cluster can spare them. */
export async function heal(simulation: Simulation): Promise<void> {
  const { state } = simulation;
  expectFaultTriggered(simulation);
  simulation.plannedFault = undefined;
  simulation.staleCache = undefined;
  while (simulation.stalledWorkers.length > 0) await resumeWorker(simulation);
  for (const what of Object.keys(simulation.memory.pauses)) setPause(simulation, what, false);
  restoreSecrets(simulation);
  changeProvider(state, { nextFlaw: undefined, balancerDown: false, tunnelsDown: false, storageDown: false });
  for (const role of query.ROLES) {
    const spec = query.wantedSpec(state, role);
    if (spec?.rollout?.paused) changeSpec(state, role, { rollout: { paused: false } });
    if (spec && TEMPLATE_FLAWS[spec.machineTemplate.spec.infrastructureRef.name])
      changeSpec(state, role, { machineTemplate: { spec: { infrastructureRef: { name: 'b' } } } });
  }
  allowRollouts(state);
  if (needsRoute(state)) changeProvider(state, { privateNetwork: undefined });
  unblockMachines(simulation);
  restartNeededServers(simulation);
}

/** Only a cluster that has the stable endpoints, and is to keep them, can do without a route to its members. */
function needsRoute(state: State): boolean {
  const given = [query.specEndpoints(state), ...query.serversOf(state, 'cp').map(({ endpoints }) => endpoints)];
  const hasOthers = given.some((endpoints) => endpoints?.length && !hasStableEndpoints(endpoints));
  return hasOthers || query.objectOf(state, 'etcd')?.spec.endpointMode !== 'Stable';
}

function restoreSecrets(simulation: Simulation): void {
  const { state } = simulation;
  for (const secret of simulation.lostSecrets) {
    const stored = find(state, SECRETS, secret.metadata.name);
    const cluster = query.objectOf(state, 'cluster');
    // Nobody would give the keys of a recovered cluster, which have no owner, to a Cluster that is being deleted.
    if (!stored && cluster && (secret.metadata.ownerReferences || !isDeleting(cluster))) insert(state, secret);
    else if (stored && secret.data && (!stored.data || stored.metadata.uid === secret.metadata.uid))
      amend(state, stored, { data: secret.data });
  }
  simulation.lostSecrets = [];
}

function unblockMachines({ state, memory, limits }: Simulation): void {
  for (const server of state.servers) {
    if (isPartition(server.outage)) restart(state, server);
    if (server.forwarder?.stopped) setForwarderStopped(state, server, undefined);
    // Quorate asks a person to delete a stacked first machine that has an address and doesn't come up.
    const isStuck = server.starts === 'new' && !query.objectOf(state, 'etcd') && (server.flaw || server.outage);
    const isUnused = !memory.used || (server.restoresFrom && server.member?.cluster !== memory.used);
    if (isStuck && isUnused) remove(state, query.machineNamed(state, server.machine));
    const machine = query.machineOf(state, server);
    if (hasAnnotation(machine, OTHER_HOOK))
      amend(state, machine, { metadata: { annotations: { [OTHER_HOOK]: null } } });
  }
  // A Machine that a stalled worker created after the teardown has no owner left that would remove its hook.
  if (!limits.includes('limit: late needs-cluster')) return;
  for (const role of query.ROLES) {
    for (const machine of query.objectOf(state, role) ? [] : query.machinesOf(state, role))
      amend(state, machine, { metadata: { annotations: { [ANNOTATION.memberHook]: null } } });
  }
}

function restartNeededServers(simulation: Simulation): void {
  const { state } = simulation;
  const wanted = state.etcds.filter((etcd) => etcd === query.etcdOf(simulation) || etcd.restoredFrom !== undefined);
  for (const voter of wanted.filter((etcd) => !hasQuorum(state, etcd)).flatMap(votersIn)) {
    const server = state.servers.find(({ member }) => member?.id === voter.id);
    if (server && !isRunning(state, voter)) restart(state, server);
  }
  // With stacked etcd or a KubeadmControlPlane, a new machine can only join, and a join needs an API server.
  if ((query.objectOf(state, 'etcd') && !query.hasKubeadm(state)) || isApiUp(state)) return;
  for (const server of query.serversOf(state, 'cp')) {
    if (server.outage === 'api' || (server.outage && query.hasKubeadm(state))) restart(state, server);
  }
}
