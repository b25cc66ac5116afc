import type { EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import type { Restore } from '../../../lib/api/record.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { backupNamed, hasFailed, isVerified } from '../../model/backups.ts';
import { isStep, namesOf, wait, type Decision, type Wait } from '../../model/decision.ts';
import { knownClusterId, predatesRestore } from '../../model/etcd.ts';
import { isHealthy, type MachineState } from '../../model/pool.ts';
import { activeRestore, memberBackupName, presentClusterId, sourceOf } from '../../model/restores.ts';
import { destroyAll } from '../machines/rules.ts';
import { deleteOldNodes } from './old-nodes.ts';
import { advanceWith, beginRestore, finalBackup, isPhaseAnnotated, obstacleToFinishing, restoring } from './rules.ts';
import {
  lacksTrial,
  removeTrialMachine,
  removeUnusableTrialMachine,
  startTrialMachine,
  tryNewMachine,
} from './trial.ts';

/**
 * The restore of stacked etcd. A new machine would join the load balancer as soon as its API server had started, so the
 * new etcd can't run beside the old one, and there is no phase `building`:
 *
 * 1. `preparing`: the source is verified, one new machine restores it and waits (`trial.ts`), and the present data is
 *    backed up. Nothing is destroyed.
 * 2. `switching`: every old machine is destroyed. Then the new machine runs `kubeadm init`. If there is none, because the
 *    old ones served nothing, it is created now.
 *
 * The restore ends once that machine serves the API. The others join it as in any scale-up.
 */
export function advanceStackedRestore(pool: ControlPlanePool): Decision {
  const { world } = pool;
  const { restore } = world.record.etcd;
  if (!isPhaseAnnotated(world)) return { step: 'copy-restore' };
  if (!restore) return beginRestore(pool);
  if (restore.phase === 'switching') return beginRestore(pool) ?? replaceMachines(pool, restore);
  const request = activeRestore(world);
  // The restore that this one was to take over from may have brought up its etcd after all.
  const isWanted = request && request.spec.replacesClusterID === presentClusterId(world);
  return isWanted ? prepare(pool, request) : (removeTrialMachine(pool) ?? { step: 'end-restore', done: false });
}

function prepare(pool: ControlPlanePool, request: EtcdRestore): Decision {
  const source = sourceOf(pool.world, request);
  const saving = backUpPresentData(pool, request);
  const advance = advanceWith(pool.world, 'switching', request, source);
  // The present data is saved last, so that the backup lacks as few writes as possible.
  return (
    removeUnusableTrialMachine(pool) ??
    obstacleToFinishing(pool) ??
    [saving, advance].find(isBlocked) ??
    (source && isStep(advance) ? tryNewMachine(pool, request, source) : undefined) ??
    saving ??
    advance
  );
}

const isBlocked = (decision: Decision): boolean => !isStep(decision) && decision?.wait === 'RestoreBlocked';

/** The old etcd is destroyed before the new one has started, so this backup is the only way back to its data. */
function backUpPresentData({ world }: ControlPlanePool, request: EtcdRestore): Decision {
  if (!world.etcd.hasQuorum || !world.etcd.backup || request.spec.from.member !== undefined) return undefined;
  const name = memberBackupName(request, 'before');
  const backup = backupNamed(world, name);
  if (!backup) return { step: 'order-backup', backup: name, trigger: 'restore' };
  if (!hasFailed(backup))
    return isVerified(backup) ? undefined : restoring(`The present data is being saved as ${name}.`);
  const choices = 'Delete that EtcdBackup to try again, or turn backups off to restore without it.';
  return blocked(
    `The machines stay until their data is saved, and ${name} has failed: ${backup.status?.message} ${choices}`,
  );
}

function replaceMachines(pool: ControlPlanePool, restore: Restore): Decision {
  const { world, machines } = pool;
  const old = machines.filter((machine) => predatesRestore(world, machine));
  if (old.length > 0) return destroyOldMachines(pool, restore, old);
  const start = startTrialMachine(pool, restore.source?.backup);
  if (start) return start;
  // `bootstrapControlPlane` watches the first machine, and creates it if there is none.
  if (knownClusterId(world) === undefined) return undefined;
  // A machine that a person has deleted still answers for a moment, but its etcd will not last.
  if (machines.length === 0 || !machines.every((each) => isHealthy(each) && !each.deleting)) return undefined;
  return deleteOldNodes(pool) ?? { step: 'end-restore', done: true };
}

function destroyOldMachines(pool: ControlPlanePool, { source }: Restore, old: MachineState[]): Decision {
  const destruction = destroyAll(old);
  if (!destruction) return obstacleIfPaused(pool, old) ?? waitingFor(old);
  // No new etcd exists yet. In the earlier phase, a person can bring the backup back or cancel the restore.
  if (!backupNamed(pool.world, source?.backup)) return { step: 'advance-restore', to: 'preparing' };
  const next = obstacleToFinishing(pool) ?? copyMemberAgain(pool, old) ?? destruction;
  // The trial machine may have gone since the phase began, or the old machines may have come back.
  const isFirstDestruction = isStep(next) && next.step === 'destroy-machines' && !old.some(({ deleting }) => deleting);
  return isFirstDestruction && lacksTrial(pool) ? { step: 'advance-restore', to: 'preparing' } : next;
}

const obstacleIfPaused = (pool: ControlPlanePool, old: MachineState[]): Wait | undefined =>
  old.some(({ paused }) => paused) ? obstacleToFinishing(pool) : undefined;

/**
 * The lost members could come back, and etcd would then take writes that the member's copy lacks. So the other machines
 * are destroyed first. After that the member can't change, and it is copied again if it has.
 */
function copyMemberAgain({ world, now }: ControlPlanePool, old: MachineState[]): Decision {
  const request = activeRestore(world);
  const id = request?.spec.from.member;
  if (!request || id === undefined) return undefined;
  const { source } = world.record.etcd.restore ?? {};
  if (source?.backup === memberBackupName(request, 'final')) return undefined;
  if (!world.etcd.members.some((member) => member.id === id && member.data)) {
    const choices = `Bring it back, or delete ${request.metadata.name} to go on with its earlier copy, ${source?.backup}.`;
    return blocked(`The member ${id} no longer answers, and may have taken more writes. ${choices}`);
  }
  // If no Machine shows the member's address, it may be on one that shows none.
  const own = old.find(({ member }) => member?.id === id);
  const others = old.filter((machine) => (own ? machine !== own : machine.addresses.length > 0));
  if (others.length > 0) return destroyAll(others) ?? waitingFor(others);
  const final = finalBackup(world, request, now);
  if (!final || !('spec' in final)) return final;
  return final.metadata.name === source?.backup ? undefined : advanceWith(world, 'switching', request, final);
}

const blocked = (message: string): Wait => wait('RestoreBlocked', message, 2000);
const waitingFor = (machines: MachineState[]): Wait =>
  restoring(`Waiting for the old machines to go: ${namesOf(machines)}.`);
