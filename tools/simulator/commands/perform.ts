import { note, type Simulation } from '../engine/simulation.ts';
import { remember } from '../invariants/memory.ts';
import { CACHES } from './caches.ts';
import { CERTIFICATES } from './certificates.ts';
import { CHANGE_LOG } from './change-log.ts';
import { CLIENT_CERTIFICATE } from './client-certificate.ts';
import { command, NoEffect, runNamed } from './command.ts';
import { TURNS } from './turns.ts';
import { UNDO } from './undo.ts';
import { DATA } from './data.ts';
import { EDITS } from './edits.ts';
import { FAULTS, FAULTS_OF_WORKERS, RECOVERIES } from './faults.ts';
import { FORWARDERS } from './forwarders.ts';
import { heal } from './heal.ts';
import { MAINTENANCE } from './maintenance.ts';
import { MIGRATION } from './migration.ts';
import { NEIGHBOURS } from './neighbours.ts';
import { RECOVERY } from './recovery.ts';
import { ROTATION } from './rotation.ts';
import { TIME } from './time.ts';
import { WORKLOAD } from './workload.ts';

const COMMANDS = {
  ...EDITS,
  ...FAULTS,
  ...FAULTS_OF_WORKERS,
  ...RECOVERIES,
  ...CACHES,
  ...DATA,
  ...CERTIFICATES,
  ...CLIENT_CERTIFICATE,
  ...FORWARDERS,
  ...UNDO,
  ...CHANGE_LOG,
  ...MAINTENANCE,
  ...MIGRATION,
  ...NEIGHBOURS,
  ...RECOVERY,
  ...ROTATION,
  ...TIME,
  ...TURNS,
  ...WORKLOAD,
  heal: command([], heal),
};

/** Runs one line of a history: something that a person does, something that goes wrong, or the passing of time. */
export async function perform(simulation: Simulation, line: string): Promise<void> {
  const words = line.split(' ');
  const [name = ''] = words;
  if (!(name in TIME)) {
    note(simulation, '>', line);
    simulation.backoffMs = 0;
  }
  if (name in FAULTS) simulation.faults++;
  try {
    await runNamed(COMMANDS, simulation, words);
  } catch (error) {
    if (!(simulation.lenient && error instanceof NoEffect)) throw error;
  }
  simulation.memory = remember(simulation.state, simulation.memory);
}
