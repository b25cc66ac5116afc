import { hasQuorum, reach, serves, votersIn } from '../../model/etcd.ts';
import type { Write } from '../../model/clients.ts';
import { endpointAt, serverOf, type State } from '../../model/state.ts';
import { storageOf } from '../../model/workload.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import type { Finding, Memory } from './checks.ts';
import * as truth from '../cluster/queries.ts';

/** Invariant 12: what Quorate can't see is neither reported as down nor treated so. */

export function* judgeKnowledge(state: State, memory: Memory, write: Write): Generator<Finding> {
  if (write.verb === 'status' && write.kind === 'EtcdCluster') yield* judgeEtcdStatus(state, memory, write.body);
  if (write.verb === 'delete' && write.kind === 'Machine') yield* judgeRepair(state, write.name);
}

function* judgeEtcdStatus(state: State, memory: Memory, written): Generator<Finding> {
  const etcd = state.etcds.find(({ id }) => id === memory.used);
  if (!etcd || truth.restoreIn(state) || truth.isTearingDown(state) || !hasQuorum(state, etcd)) return;
  const voters = votersIn(etcd);
  // An address at which no member is left is evidence, and so are half of the members failing, as in an election.
  // While the published list lags behind, one may be enough.
  const failing = voters.filter(({ address }) => !serves(reach(state, endpointAt(address))));
  const published = truth.recordedEndpoints(state);
  const isSettled =
    published.length === voters.length && voters.every(({ address }) => published.includes(endpointAt(address)));
  if (voters.some(({ formerAddress }) => formerAddress) || failing.length >= (isSettled ? voters.length / 2 : 1))
    return;
  const saysDown =
    findCondition(written, 'Settled')?.reason === 'NoQuorum' ||
    (findCondition(written, 'Available')?.status === 'False' && truth.recordIn(state)?.etcd.clusterId);
  if (saysDown) yield ['no-false-outage', 'status says that etcd is down, and it has a quorum'];
}

function* judgeRepair(state: State, name: string): Generator<Finding> {
  const server = serverOf(state, name);
  const { etcd, controlPlane } = truth.recordIn(state) ?? {};
  const step = [etcd, controlPlane].map((section) => section?.pending?.step).find((each) => each?.machine === name);
  if (server?.outage !== 'quorate' || !step?.because?.startsWith('it is unhealthy')) return;
  const works = server.role === 'etcd' ? reach(state, endpointAt(server.address)) : storageOf(state, server);
  const machine = truth.machineNamed(state, name);
  if (serves(works) && !truth.isCondemned(machine, truth.objectOf(state, server.role).spec))
    yield ['no-false-death', `${name} was deleted as unhealthy, and only Quorate could not reach it`];
}
