import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { find } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { restoreIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';

/** On an EtcdRestore to a time: the last revision that had been copied by then, and the last that had been written. */
export const REVISIONS_ASKED_FOR = 'simulator/revisions';

/** A restore to a time has no later write, and has all that the log had by then. */
export function* checkRestoredTime(after: State): Findings {
  const { restoredFrom } = after.etcds.at(-1) ?? {};
  const asked = find(after, ETCD_RESTORES, restoreIn(after)?.name ?? '')?.metadata.annotations?.[REVISIONS_ASKED_FOR];
  if (restoredFrom === undefined || asked === undefined) return;
  const { least, most } = JSON.parse(asked) as { least: number; most: number };
  if (restoredFrom < least || restoredFrom > most)
    yield ['restores-to-time', `revision ${restoredFrom} was restored, and the time stands for ${least} to ${most}`];
}
