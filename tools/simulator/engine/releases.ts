import { serverOf } from '../../model/state.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { plainNames } from '../cluster/plain-names.ts';
import { linesOf, report, type Simulation } from './simulation.ts';
import { annotationOf, isReleased, isTearingDown, machineOf, objectOf, secretFor } from '../cluster/queries.ts';
import { recordIn, restoreIn } from '../cluster/record.ts';

/** Releasing a stacked machine that has a voter breaks invariant 3, except in two known limits, which this notes. */
export function checkRelease(simulation: Simulation, name: string, late: boolean): void {
  const { state, memory } = simulation;
  const server = serverOf(state, name);
  if (server?.role !== 'cp' || objectOf(state, 'etcd') || isTearingDown(state) || !isReleased(state, server)) return;
  if (server.starts === 'join') {
    const listed = state.etcds.at(-1)?.members.some(({ address }) => address === server.address);
    const unseen = !secretFor(state, 'etcd') && !machineOf(state, server).spec.providerID;
    if (!listed || late || unseen) simulation.memory = { ...memory, abandoned: [...(memory.abandoned ?? []), name] };
    return;
  }
  if (
    server.restoresFrom &&
    restoreIn(state)?.number === Number(annotationOf(machineOf(state, server), ANNOTATION.madeForRestore))
  ) {
    if (
      !server.member ||
      server.member.cluster !== memory.used ||
      recordIn(state)?.controlPlane.clusterId === memory.used
    )
      return;
    report(simulation, [['unseen-first-machine', `${name} had served from restored data, but was never seen to`]]);
    simulation.memory = { ...memory, used: restoreIn(state)?.replaces.clusterId };
    return;
  }
  const announced = objectOf(state, 'cluster')?.status?.initialization?.controlPlaneInitialized;
  if (announced || !memory.used) return;
  // Once Cluster API shows that the first machine has booted, a timeout is no reason to delete it. Only a person may
  // cause that, by deleting it, marking it or changing the spec.
  const timedOut = `Delete ${plainNames(name)}: it has not come up`;
  const lines = linesOf(simulation).filter(
    ({ text }) => text.startsWith(timedOut) || text === `${plainNames(name)} shows its address`,
  );
  const marked = annotationOf(machineOf(state, server), ANNOTATION.remediateMachine) !== undefined;
  if (!late && !marked && lines[0]?.who === 'world' && lines.at(-1)?.who !== 'world') return;
  report(simulation, [['unseen-first-machine', `${name} had served, but was never reported as initialised`]]);
  simulation.memory = { ...memory, used: undefined };
}
