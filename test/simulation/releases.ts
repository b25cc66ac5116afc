import { serverOf } from '../../functions/simulation/state.ts';
import { linesOf, report, type Simulation } from './simulation.ts';
import { isReleased, isTearingDown, objectOf } from './truth.ts';

/** Tells the two releases of a stacked machine that are known limits from one that breaks invariant 3. */
export function judgeRelease(simulation: Simulation, name: string, late: boolean) {
  const { state, memory } = simulation;
  const server = serverOf(state, name);
  if (server?.role !== 'cp' || objectOf(state, 'etcd') || isTearingDown(state) || !isReleased(state, server)) return;
  if (server.starts === 'join') {
    const listed = state.etcds.at(-1).members.some(({ address }) => address === server.address);
    if (!listed || late) simulation.memory = { ...memory, abandoned: [...(memory.abandoned ?? []), name] };
    return;
  }
  const announced = objectOf(state, 'cluster').status.initialization.controlPlaneInitialized;
  if (announced || !memory.used) return;
  // Quorate may give it up only while Cluster API doesn't show that it has booted. After that it takes a person.
  const marks = linesOf(simulation).filter(
    ({ text }) => text.startsWith(`Delete ${name}:`) || text === `${name} shows its address`,
  );
  if (!late && marks.length > 1 && marks[0].who === 'world') return;
  report(simulation, [['unseen-first-machine', `${name} had served, but was never reported as initialised`]]);
  simulation.memory = { ...memory, used: undefined };
}
