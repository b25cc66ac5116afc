import { isDeleting } from '../../../lib/kube/objects.ts';
import { reach, serves, votersIn } from '../../model/etcd.ts';
import { endpointAt, type Etcd, type State } from '../../model/state.ts';
import { etcdOf, objectOf, reportedEndpoints } from '../cluster/queries.ts';
import { recordedEndpoints, recordIn, restoreIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import type { Memory } from './memory.ts';

const voterEndpoints = (etcd: Etcd): string[] => votersIn(etcd).map(({ address }) => endpointAt(address));

/** Invariant 5, for the published endpoints in the record and in status. */
export function* checkEndpoints(before: State, after: State, memory: Memory): Findings {
  const owner = objectOf(after, 'etcd');
  if (!owner || isDeleting(owner)) return;
  if (restoreIn(before) || restoreIn(after)) return yield* checkDuringRestore(before, after);
  for (const read of [recordedEndpoints, reportedEndpoints]) {
    const [old, endpoints] = [read(before), read(after)];
    if (old.join() === endpoints.join()) continue;
    // The record's endpoints were checked when they were written, and a member may have changed its address since.
    const copiesRecord = read === reportedEndpoints && endpoints.join() === recordedEndpoints(after).join();
    if (copiesRecord && endpoints.length > 0) continue;
    if (endpoints.length === 0) yield ['never-empty', 'the published endpoints were emptied'];
    const etcd = etcdOf({ state: after, memory });
    const voters = etcd ? voterEndpoints(etcd) : [];
    if (read === recordedEndpoints && old.length > 0 && !voters.some((voter) => serves(reach(after, voter))))
      yield ['in-contact', 'the endpoints changed while no member could prove a quorum'];
    if (endpoints.some((endpoint) => !voters.includes(endpoint)) || endpoints.join() !== endpoints.toSorted().join())
      yield ['published-voters', `${endpoints.join()} was published, and the voters are ${voters.join()}`];
  }
}

/** A restore has two etcd clusters. The record may have no endpoints yet, but status always has those of one. */
function* checkDuringRestore(before: State, after: State): Findings {
  if (reportedEndpoints(before).length > 0 && reportedEndpoints(after).length === 0)
    yield ['never-empty', 'the published endpoints were emptied'];
  const endpoints = recordedEndpoints(after);
  if (endpoints.join() === recordedEndpoints(before).join() || !recordIn(after)?.etcd.restore) return;
  if (!after.etcds.some((etcd) => endpoints.every((endpoint) => voterEndpoints(etcd).includes(endpoint))))
    yield ['published-voters', `${endpoints.join()} are not the voters of one cluster`];
}
