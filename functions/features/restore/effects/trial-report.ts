import { REPORT_FILE } from '../../../../lib/kubeadm/restore-trial.ts';
import { explain } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { openStorage } from '../../../effects/storage.ts';
import { restoreScriptOf } from '../../../model/restore-scripts.ts';
import { trialMachineAmong } from '../../../model/restore-trial.ts';
import type { World } from '../../../model/world.ts';

const TIMEOUT_MS = 5000;

/** The storage is asked only while a restore is waiting for the answer. */
export async function readTrialReport(clients: Clients, world: World): Promise<World['trialReport']> {
  const machine =
    world.record.etcd.restore?.phase === 'preparing' && trialMachineAmong(world, world.machines.controlPlane);
  const folder = machine && restoreScriptOf(world, machine.name);
  if (!folder) return undefined;
  try {
    const store = await openStorage(clients, world.key.namespace, folder.storage);
    return parseReport(await store.notes.read(`${folder.path}/${REPORT_FILE}`, AbortSignal.timeout(TIMEOUT_MS)));
  } catch (error) {
    return { result: 'unreadable', why: explain(error) };
  }
}

/** The cause goes into status, so it is one short line, and the answer of a server that is no storage is not repeated. */
function parseReport(text = ''): World['trialReport'] {
  if (text === 'restored') return { result: 'restored' };
  const why = /^failed: ([ -~]{1,300})/.exec(text)?.[1];
  return why === undefined ? undefined : { result: 'failed', why };
}
