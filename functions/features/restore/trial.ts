import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import type { EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { wait, type Decision } from '../../model/decision.ts';
import { isQuorumLost } from '../../model/outage.ts';
import { isNew, repairPolicyOf, type MachineState } from '../../model/pool.ts';
import { restoreScriptOf } from '../../model/restore-scripts.ts';
import { isWaitingToStart, trialBackupOf, trialMachineAmong } from '../../model/restore-trial.ts';
import { activeRestore } from '../../model/restores.ts';
import { firstAllowed } from '../../model/rule-list.ts';
import { createApiServer, destroyAll } from '../machines/rules.ts';
import { needsRepair, repairMachine } from '../repair/policy.ts';
import { revisionBump } from './initial-data.ts';
import { restoring } from './rules.ts';

/** The rules for the trial machine of a stacked restore, which `model/restore-trial.ts` describes (invariant 11). */

const trialMachineOf = ({ world, machines }: ControlPlanePool): MachineState | undefined =>
  trialMachineAmong(world, machines);

const isKnownToServe = ({ world }: ControlPlanePool): boolean => world.etcd.hasQuorum || world.workload.reachable;

/** Machines that Quorate can't see may well serve. If none can, a trial would only need room for one more machine. */
function mayServe(pool: ControlPlanePool): boolean {
  const hasRun = pool.active.some((machine) => !isNew(machine));
  return isKnownToServe(pool) || (hasRun && !isQuorumLost(pool.world));
}

/** It gives no decision once a new machine has restored the backup, or if none has to. */
export function tryNewMachine(pool: ControlPlanePool, request: EtcdRestore, source: EtcdBackup): Decision {
  const { world } = pool;
  const machine = trialMachineOf(pool);
  if (!machine) {
    if (request.spec.destroyFirst || !mayServe(pool)) return undefined;
    const bump = revisionBump(world, source.status?.revision ?? 0);
    return createApiServer(pool, 'reinit', { backup: source.metadata.name, bump, isTrial: true });
  }
  // The EtcdRestore may have been deleted and made anew, under the same name, between two reconciles.
  if (trialBackupOf(machine) !== source.metadata.name) return removeTrialMachine(pool);
  const { name } = machine;
  const report = world.trialReport;
  if (machine.bootFailed || report?.result === 'failed') {
    const why = report?.result === 'failed' ? report.why : (machine.bootProblem ?? 'its provider gives no cause');
    const choices = `Correct the cause and delete that Machine, or delete ${request.metadata.name}.`;
    return wait(
      'RestoreBlocked',
      `The old machines stay, because ${name} could not restore the backup (${why}). ${choices}`,
      2000,
    );
  }
  if (report?.result === 'restored') return undefined;
  const unreadable = report ? ` Its report can't be read: ${report.why}` : '';
  return restoring(`The old machines stay until ${name} has booted and restored the backup.${unreadable}`);
}

/** A machine that has failed stays until its boot is overdue, so that a person can read its log. */
export function removeUnusableTrialMachine(pool: ControlPlanePool): Decision {
  const machine = trialMachineOf(pool);
  if (!machine) return undefined;
  if (needsRepair(machine)) return firstAllowed(pool, [() => repairMachine(pool, machine)]);
  const isKept = machine.bootFailed && !machine.deleting && !machine.outdated;
  return isKept || canStart(pool, machine) ? undefined : removeTrialMachine(pool);
}

export function removeTrialMachine(pool: ControlPlanePool): Decision {
  const machine = trialMachineOf(pool);
  if (!machine) return undefined;
  const paused = machine.paused ? ' It is paused.' : '';
  return destroyAll([machine]) ?? restoring(`Waiting for ${machine.name} to go, which has never served.${paused}`);
}

/** Its signed URLs must last until it has read the word to start. */
function canStart(pool: ControlPlanePool, machine: MachineState): boolean {
  const { expiresAt = -Infinity } = restoreScriptOf(pool.world, machine.name) ?? {};
  const hasTime = pool.now + 500 * repairPolicyOf(pool).bootTimeoutSeconds < expiresAt;
  return hasTime && !machine.deleting && !machine.outdated && !machine.bootFailed && !machine.remediationRequested;
}

/** Without its EtcdRestore a restore that goes back is cancelled, so then the old machines must be known to serve. */
export function lacksTrial(pool: ControlPlanePool): boolean {
  const [machine, request] = [trialMachineOf(pool), activeRestore(pool.world)];
  if (machine && canStart(pool, machine)) return false;
  return request ? !request.spec.destroyFirst && mayServe(pool) : isKnownToServe(pool);
}

/**
 * This is for when the old machines are gone. If the trial machine can't be used, or lacks writes that a member took
 * meanwhile, the ordinary first machine of a restore takes its place.
 */
export function startTrialMachine(pool: ControlPlanePool, backup: string | undefined): Decision {
  const machine = trialMachineOf(pool);
  if (!machine) return undefined;
  const isUsable = trialBackupOf(machine) === backup && canStart(pool, machine);
  if (isWaitingToStart(machine) && !isUsable) return removeTrialMachine(pool);
  return firstAllowed(pool, [() => ({ step: 'start-trial-machine', machine: machine.name })]);
}
