import type { RestoreScript } from '../../../lib/api/record.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import type { Decision } from '../../model/decision.ts';
import { isNew, pauseOf, stepInFlight, type Pool } from '../../model/pool.ts';
import { isWaitingToStart } from '../../model/restore-trial.ts';
import type { Owner } from '../../model/world.ts';

// A storage that is down, or refuses to delete, holds up the other rules for one request in this time.
const RETRY_MS = 120_000;

/** Whoever has read a machine's bootstrap data can open its restore script, so that is kept no longer than needed. */
export function deleteRestoreScripts(pool: Pool<Owner>): Decision {
  const { world, scope, now } = pool;
  if (!world.record.restoreScripts || scope !== world.etcd.scope || pauseOf(pool)) return undefined;
  // The step writes to the record, which would make the worker that holds a claim lose it.
  if (stepInFlight({ ...pool, scope: 'etcd' }) ?? stepInFlight({ ...pool, scope: 'controlPlane' })) return undefined;
  const due = world.record.restoreScripts.find(
    (script) => !isNeeded(pool, script) && now >= (script.failedAt ?? -Infinity) + RETRY_MS,
  );
  return due && { step: 'delete-restore-script', path: due.path };
}

function isNeeded({ world, scope, owner, machines, now }: Pool<Owner>, script: RestoreScript): boolean {
  if (now >= script.expiresAt) return false;
  const machine = machines.find(({ name }) => name === script.machine);
  // The folder of a trial machine also holds its report of why it failed.
  if (machine) return isNew(machine) && (!machine.bootFailed || isWaitingToStart(machine)) && !machine.deleting;
  return !isDeleting(owner) && world.record[scope].pending?.step['machine'] === script.machine;
}
