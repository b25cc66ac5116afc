import { hash } from 'node:crypto';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { nextRun } from '../../../lib/api/schedule.ts';
import { isDeleting, parseTime, timestamp } from '../../../lib/kube/objects.ts';
import {
  createdAt,
  expiredBackups,
  hasFailed,
  isUnfinished,
  lastVerified,
  ownBackups,
  triggerOf,
  updatedAt,
} from '../../model/backups.ts';
import { firstOf, wait, type Decision } from '../../model/decision.ts';
import { managedPools } from '../../model/etcd-pool.ts';
import { isAdopting, memberBeingDefragmented } from '../../model/etcd.ts';
import { pauseOf, type ManagedPool, type PoolContext } from '../../model/pool.ts';
import { backupToCheck } from '../../model/restores.ts';
import { upgradeOf, type Upgrade } from '../../model/rollout-blocker.ts';
import { rotationsOf } from '../../model/rotation.ts';
import { isStandingIn } from '../../model/stand-in.ts';
import { isArriving, ownerOf, reporterOf, type World } from '../../model/world.ts';
import { isEtcdUpgrading } from '../handshake/rules.ts';
import { orderForChangeLog } from './change-log.ts';
import { checkStorage } from './storage-check.ts';

// A running task updates its EtcdBackup every 5 seconds. After this long without that, it gets another attempt.
export const LEASE_MS = 20_000;
const RETRY_MS = 120_000;

export function decideBackups(world: World, now: number): Decision {
  const context = backupContext(world, now);
  if (!context) return undefined;
  const next =
    runUnfinished(context) ??
    orderBeforeUpgrade(context) ??
    firstOf([orderForNewKeys(context), orderOnSchedule(context)]);
  const forChangeLog = ownBackups(world).some(isUnfinished) ? undefined : orderForChangeLog(context);
  return firstOf([next, forChangeLog, applyRetention(context), checkStorage(context)]);
}

/** It is `undefined` while nothing is to be done with the cluster's backups, as during a pause. */
export function backupContext(world: World, now: number): PoolContext | undefined {
  const { scope, backup: policy } = world.etcd;
  const owner = ownerOf(world, scope);
  if (!owner || !world.cluster || (world.backups.length === 0 && !policy)) return undefined;
  const context = { world, scope, owner, now };
  if (pauseOf(context) || world.recordProblem !== undefined || isArriving(owner) || isAdopting(world)) return undefined;
  // A deleted EtcdMaintenance stays until the first machine serves, and that may take a backup.
  const holder = isStandingIn(world) ? owner : reporterOf(context);
  return [owner, holder, world.cluster].some(isDeleting) ? undefined : context;
}

/** Backups run one at a time, and one that a new etcd is waiting for goes first. */
function runUnfinished({ world, now }: PoolContext): Decision {
  const check = backupToCheck(world);
  if (check && check.backup.status?.checkedFor !== check.uid && !isRunning(check.backup, now))
    return { step: 'start-backup', backup: check.backup.metadata.name, checkFor: check.uid };
  const unfinished = [...(check ? [check.backup] : []), ...ownBackups(world)].filter(isUnfinished);
  const running = unfinished.find((backup) => isRunning(backup, now));
  if (running)
    return wait('WaitingForBackup', `${running.metadata.name} is running.`, updatedAt(running) + LEASE_MS - now);
  const [next] = unfinished;
  // A defragmentation would wait for the snapshot to end, and its member would answer nothing all that time.
  if (next && memberBeingDefragmented(world) !== undefined)
    return wait('Defragmenting', 'A member is being defragmented.');
  return next && { step: 'start-backup', backup: next.metadata.name };
}

export const isRunning = (backup: EtcdBackup, now: number): boolean =>
  backup.status?.phase === 'Running' && now < updatedAt(backup) + LEASE_MS;

/** The control plane is left out while etcd is being upgraded: its backup would be old by the time that it could roll. */
const poolsThatMayUpgrade = ({ world, now }: PoolContext): ManagedPool[] =>
  managedPools(world, now).filter(({ scope }) => scope === 'etcd' || !isEtcdUpgrading(world));

export function upgradeAwaitingBackup(context: PoolContext): Upgrade | undefined {
  const waiting = poolsThatMayUpgrade(context).find(
    ({ rolloutBlocker }) => rolloutBlocker?.wait === 'WaitingForBackup',
  );
  return waiting && !context.world.record.etcd.restore ? upgradeOf(waiting, waiting.machines) : undefined;
}

function orderBeforeUpgrade(context: PoolContext): Decision {
  const { world, now } = context;
  const upgrade = upgradeAwaitingBackup(context);
  if (!upgrade) return undefined;
  const failed = ownBackups(world).findLast((backup) => upgrade.isCoveredBy(backup));
  const due = failed ? updatedAt(failed) + RETRY_MS : now;
  if (now < due) return wait('WaitingForBackup', 'The last attempt at the backup failed.', due - now);
  const id = hash('sha256', `${upgrade.tag} ${failed?.metadata.uid}`).slice(0, 8);
  return { step: 'order-backup', backup: `${world.key.name}-upgrade-${id}`, trigger: 'upgrade', upgrade: upgrade.tag };
}

/** A cluster that is recovered with the keys from before a rotation would lock out the worker nodes and Pods that survive. */
export function lacksBackupOfKeys(world: World): boolean {
  const held = lastVerified(world)?.status?.keys ?? {};
  return (['ca', 'sa'] as const).some((key) => {
    const { fingerprint, rotation } = world.secrets[key] ?? {};
    return rotation !== undefined && held[key] !== undefined && held[key] !== fingerprint;
  });
}

/** It waits for the end of a phase's rollout, so that one backup has all the keys that are rotated together. */
function orderForNewKeys({ world, now }: PoolContext): Decision {
  if (!world.etcd.backup || world.record.etcd.restore || !world.etcd.hasQuorum || !lacksBackupOfKeys(world))
    return undefined;
  if (rotationsOf(world).some(({ key, waitingFor }) => key !== 'etcd' && waitingFor.length > 0)) return undefined;
  const last = ownBackups(world).findLast((backup) => triggerOf(backup) === 'rotation');
  const due = last && hasFailed(last) ? updatedAt(last) + RETRY_MS : now;
  if (now < due) return wait('WaitingForBackup', 'The last attempt at the backup failed.', due - now);
  const id = hash('sha256', `${lastVerified(world)?.metadata.uid} ${last?.metadata.uid}`).slice(0, 8);
  return { step: 'order-backup', backup: `${world.key.name}-rotation-${id}`, trigger: 'rotation' };
}

function orderOnSchedule({ world, scope, owner, now }: PoolContext): Decision {
  if (world.record[scope].clusterId === undefined || world.record.etcd.restore) return undefined;
  const scheduled = ownBackups(world).filter((backup) => triggerOf(backup) === 'schedule');
  // The API server's clock may be behind, so that a backup seems to have been created before it was due.
  const times = scheduled.flatMap((backup) => [createdAt(backup), timeInName(backup)]);
  const since = Math.max(parseTime(reporterOf({ world, scope, owner }).metadata.creationTimestamp), ...times);
  const tick = nextRun(world.etcd.backup?.schedule, since);
  if (tick === Infinity) return undefined;
  const last = scheduled.at(-1);
  const due = last && hasFailed(last) ? Math.min(tick, updatedAt(last) + RETRY_MS) : tick;
  if (now < due) return wait('WaitingForBackup', 'The next backup is not due yet.', due - now);
  // The name is made from the time at which it was due, so two workers can't both create it.
  const time = timestamp(due).replace(/[-:Z]/g, '').replace('T', '-');
  return { step: 'order-backup', backup: `${world.key.name}-${time}`, trigger: 'schedule' };
}

function timeInName({ metadata }: EtcdBackup): number {
  return parseTime(metadata.name.replace(/.*-(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)$/, '$1-$2-$3T$4:$5:$6Z')) || 0;
}

/** The backup from before an upgrade stays for as long as that upgrade runs. */
function applyRetention(context: PoolContext): Decision {
  const upgrades = poolsThatMayUpgrade(context).flatMap((pool) => upgradeOf(pool, pool.machines) ?? []);
  const due = expiredBackups(context.world).find(
    (backup) =>
      (hasFailed(backup) || !upgrades.some((upgrade) => upgrade.isCoveredBy(backup))) &&
      (backup.status?.phase !== 'Expired' || context.now >= updatedAt(backup) + RETRY_MS),
  );
  return due && { step: 'expire-backup', backup: due.metadata.name };
}
