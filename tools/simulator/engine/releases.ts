import { find } from '../../model/objects.ts';
import { serverOf } from '../../model/state.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { plainNames } from '../../../test/support/objects/machine-names.ts';
import { linesOf, report, type Simulation } from './simulation.ts';
import { annotationOf, isReleased, isTearingDown, machineNamed, objectOf } from '../cluster/queries.ts';

/** Tells the two releases of a stacked machine that are known limits from one that breaks invariant 3. */
export function judgeRelease(simulation: Simulation, name: string, late: boolean) {
  const { state, memory } = simulation;
  const server = serverOf(state, name);
  if (server?.role !== 'cp' || objectOf(state, 'etcd') || isTearingDown(state) || !isReleased(state, server)) return;
  if (server.starts === 'join') {
    const listed = state.etcds.at(-1).members.some(({ address }) => address === server.address);
    const unseen = !find(state, SECRETS, 'demo-etcd') && !machineNamed(state, name).spec.providerID;
    if (!listed || late || unseen) simulation.memory = { ...memory, abandoned: [...(memory.abandoned ?? []), name] };
    return;
  }
  const announced = objectOf(state, 'cluster').status.initialization.controlPlaneInitialized;
  if (announced || !memory.used) return;
  // Once Cluster API shows that it has booted, it takes a person: to delete it, to mark it or to change the spec.
  const timedOut = `Delete ${plainNames(name)}: it has not come up`;
  const marks = linesOf(simulation).filter(
    ({ text }) => text.startsWith(timedOut) || text === `${plainNames(name)} shows its address`,
  );
  const marked = annotationOf(machineNamed(state, name), ANNOTATION.remediateMachine) !== undefined;
  if (!late && !marked && marks[0]?.who === 'world' && marks.at(-1).who !== 'world') return;
  report(simulation, [['unseen-first-machine', `${name} had served, but was never reported as initialised`]]);
  simulation.memory = { ...memory, used: undefined };
}
