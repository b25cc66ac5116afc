import type { Step } from '../../../functions/model/step.ts';
import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { hasQuorum, reach, serves, votersIn } from '../../model/etcd.ts';
import { endpointAt, hasExpired, hasStableEndpoints, serverOf, type State } from '../../model/state.ts';
import { etcdBehind } from '../../model/workload.ts';
import { isReplacementRequested, isTearingDown, machineNamed, machineOf, objectOf } from '../cluster/queries.ts';
import { recordedEndpoints, recordIn, restoreIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import type { Memory } from './memory.ts';

/** Invariant 12: what Quorate can't see is neither reported as down nor treated as down. */

export function* checkEtcdStatus(state: State, memory: Memory, written: EtcdCluster | ControlPlane): Findings {
  const etcd = state.etcds.find(({ id }) => id === memory.used);
  if (!etcd || restoreIn(state) || isTearingDown(state) || !hasQuorum(state, etcd)) return;
  // Without an API server that has a forwarder, a firewall that begins to refuse on a route looks like stopped members.
  const hasForwarder = state.servers.some(({ booted, endpoints = [] }) => booted && hasStableEndpoints(endpoints));
  const hasHadRoute = !recordIn(state)?.etcd.access && recordedEndpoints(state).length > 0;
  if (state.provider.privateNetwork === 'refusing' && hasHadRoute && !hasForwarder) return;
  const voters = votersIn(etcd);
  // Quorate has evidence of an outage if a member has left its address, or if half of the members fail, as they do in
  // an election. While the published endpoints lag behind the member list, one failing member may be enough.
  // A provider's report that a machine has stopped is evidence too, until it is taken back.
  const failing = voters.filter(
    ({ address, name }) =>
      !serves(reach(state, endpointAt(address))) ||
      findCondition(machineNamed(state, name), 'InfrastructureReady')?.reason === 'InstanceStopped',
  );
  // Stacked members are not published, and Quorate asks every machine.
  const published =
    written.kind === 'EtcdCluster' ? recordedEndpoints(state) : state.servers.map(({ address }) => endpointAt(address));
  const isSettled =
    published.length === voters.length && voters.every(({ address }) => published.includes(endpointAt(address)));
  if (voters.some(({ formerAddress }) => formerAddress) || failing.length >= (isSettled ? voters.length / 2 : 1))
    return;
  const saysDown =
    findCondition(written, 'Settled')?.reason === 'NoQuorum' ||
    (written.kind === 'EtcdCluster' &&
      findCondition(written, 'Available')?.status === 'False' &&
      recordIn(state)?.etcd.clusterId);
  if (saysDown) yield ['no-false-outage', 'status says that etcd is down, and it has a quorum'];
}

export function* checkRepair(state: State, name: string): Findings {
  const server = serverOf(state, name);
  const isPrivate =
    server?.role === 'etcd' && state.provider.privateNetwork && !server.outage && !hasExpired(state, server);
  if (!server || (server.outage !== 'quorate' && !isPrivate)) return;
  const record = recordIn(state);
  const isRepair = [record?.etcd, record?.controlPlane].some((section) => {
    const step = section?.pending?.step as Step | undefined;
    return step?.step === 'delete-machine' && step.machine === name && step.because.startsWith('it is unhealthy');
  });
  if (!isRepair || isReplacementRequested(machineOf(state, server), objectOf(state, server.role)?.spec)) return;
  if (serves(server.role === 'etcd' ? reach(state, endpointAt(server.address)) : etcdBehind(state, server)))
    yield ['no-false-death', `${name} was deleted as unhealthy, and only Quorate could not reach it`];
}
