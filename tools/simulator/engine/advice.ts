import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import { hasQuorum } from '../../model/etcd.ts';
import { remove } from '../../model/objects.ts';
import { isServed } from '../../model/workload.ts';
import { etcdOf, machinesOf, objectOf, type Role } from '../cluster/queries.ts';
import { restoreIn } from '../cluster/record.ts';
import { note, runChecked, type Simulation } from './simulation.ts';

// This is longer than any wait that ends by itself.
const PATIENCE_MS = 200_000;

/** Where Quorate can't see etcd, its status asks a person to delete Machines. This person first checks that they are lost. */
export function deleteMachinesAsAdvised(simulation: Simulation): void {
  const { state } = simulation;
  if (simulation.backoffMs <= PATIENCE_MS) return;
  const said = (role: Role): string =>
    ['Settled', 'ExternalEtcdEndpointsAvailable']
      .map((type) => findCondition(objectOf(state, role), type)?.message)
      .join();
  const etcd = restoreIn(state)?.phase === 'switching' ? state.etcds.at(-1) : etcdOf(simulation);
  const areApiServersLost =
    /If the API servers are lost for good|delete its Machine to try another/.test(said('cp')) &&
    !isServed(state) &&
    etcd !== undefined &&
    hasQuorum(state, etcd);
  const first = machinesOf(state, 'etcd').filter(({ metadata }) =>
    said('etcd').includes(`Delete the Machine ${metadata.name} to start again`),
  );
  const advised = first.length === 0 && areApiServersLost ? machinesOf(state, 'cp') : first;
  for (const machine of advised.filter((each) => !isDeleting(each))) {
    note(simulation, 'world', `a person deletes ${machine.metadata.name}`);
    runChecked(simulation, () => remove(state, machine));
    simulation.backoffMs = 0;
  }
}
