import { hash } from 'node:crypto';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { nextRun } from '../../../lib/api/schedule.ts';
import { isDeleting, timestamp } from '../../../lib/kube/objects.ts';
import { isAdopting } from '../../observe/adoption.ts';
import { isArriving } from '../../observe/arrival.ts';
import type { World } from '../../observe/world.ts';
import { isUpgrading } from '../control-plane/handshake.ts';
import { controlPlaneRoster } from '../control-plane/roster.ts';
import { firstOf, wait, type Verdict } from '../decision.ts';
import { etcdRoster } from '../etcd/roster.ts';
import { readBacks } from '../etcd/seed.ts';
import { paused, requireCluster } from '../shared/preliminaries.ts';
import type { Case, Roster } from '../shared/roster.ts';
import { upgradeOf } from './freeze.ts';
import { busyMember, careOf, keeperCase } from './keeper.ts';
import { expired } from './retention.ts';
import { createdAt, hasFailed, isUnfinished, ownBackups, triggerOf, updatedAt } from './shelf.ts';

// Four heartbeats of a task. After that it is taken for lost, or for failed and due for another attempt.
const LEASE_MS = 20_000;
const RETRY_MS = 120_000;

export function decideBackups(world: World, now: number): Verdict {
  if (world.backups.length === 0 && !careOf(world).backup) return undefined;
  const keeper = keeperCase(world, now);
  if (!keeper || paused(keeper) || requireCluster(keeper) || isArriving(keeper.owner) || isAdopting(world))
    return undefined;
  if ([keeper.owner, world.cluster].some((object) => object && isDeleting(object))) return undefined;
  return firstOf([work(keeper) ?? beforeUpgrade(keeper) ?? onSchedule(keeper), retention(keeper)]);
}

/** One at a time, and first those that a new etcd waits for. */
function work({ world, now }: Case): Verdict {
  const checks = readBacks(world);
  const unchecked = checks.find(({ backup, uid }) => backup.status?.checkedFor !== uid && !isAlive(backup, now));
  if (unchecked) return { step: 'start-backup', backup: unchecked.backup.metadata.name, checkFor: unchecked.uid };
  const open = [...checks.map(({ backup }) => backup), ...ownBackups(world)].filter(isUnfinished);
  const alive = open.find((backup) => isAlive(backup, now));
  if (alive) return wait('WaitingForBackup', `${alive.metadata.name} is running.`, updatedAt(alive) + LEASE_MS - now);
  const [next] = open;
  // A defragmentation would wait for the snapshot, with its member locked.
  if (next && busyMember(world) !== undefined) return wait('Defragmenting', 'A member is being defragmented.');
  return next && { step: 'start-backup', backup: next.metadata.name };
}

const isAlive = (backup: EtcdBackup, now: number): boolean =>
  backup.status?.phase === 'Running' && now < updatedAt(backup) + LEASE_MS;

function rostersOf({ world, now }: Case): Roster[] {
  const { etcdCluster, controlPlane } = world;
  const servers = controlPlane && controlPlaneRoster({ world, scope: 'controlPlane', owner: controlPlane, now });
  return [
    ...(etcdCluster ? [etcdRoster({ world, scope: 'etcd', owner: etcdCluster, now })] : []),
    // Its backup would be old by the time that etcd has rolled.
    ...(servers && !isUpgrading(servers) ? [servers] : []),
  ];
}

function beforeUpgrade(keeper: Case): Verdict {
  const { world, now } = keeper;
  const waiting = rostersOf(keeper).find(({ frozen }) => frozen?.wait === 'WaitingForBackup');
  const upgrade = waiting && upgradeOf(waiting, waiting.hosts);
  if (!upgrade || world.record.etcd.restore) return undefined;
  const failed = ownBackups(world).findLast((backup) => upgrade.isServedBy(backup));
  const due = failed ? updatedAt(failed) + RETRY_MS : now;
  if (now < due) return wait('WaitingForBackup', 'The last try failed.', due - now);
  const id = hash('sha256', `${upgrade.tag} ${failed?.metadata.uid}`).slice(0, 8);
  return { step: 'order-backup', backup: `${world.key.name}-upgrade-${id}`, trigger: 'upgrade', upgrade: upgrade.tag };
}

function onSchedule({ world, scope, owner, now }: Case): Verdict {
  const { schedule } = careOf(world).backup ?? {};
  if (world.record[scope].clusterId === undefined || world.record.etcd.restore) return undefined;
  const scheduled = ownBackups(world).filter((backup) => triggerOf(backup) === 'schedule');
  // The API server's clock may be behind, and have dated one before it was due.
  const times = scheduled.flatMap((backup) => [createdAt(backup), dueAt(backup)]);
  const tick = nextRun(schedule, Math.max(Date.parse(owner.metadata.creationTimestamp ?? ''), ...times));
  if (tick === Infinity) return undefined;
  const last = scheduled.at(-1);
  const due = last && hasFailed(last) ? Math.min(tick, updatedAt(last) + RETRY_MS) : tick;
  if (now < due) return wait('WaitingForBackup', 'The next is not due yet.', due - now);
  // Two workers that both find it due give it the same name.
  const time = timestamp(due).replace(/[-:Z]/g, '').replace('T', '-');
  return { step: 'order-backup', backup: `${world.key.name}-${time}`, trigger: 'schedule' };
}

function dueAt({ metadata }: EtcdBackup): number {
  return Date.parse(metadata.name.replace(/.*-(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)$/, '$1-$2-$3T$4:$5:$6Z')) || 0;
}

function retention(keeper: Case): Verdict {
  const upgrades = rostersOf(keeper).flatMap((roster) => upgradeOf(roster, roster.hosts) ?? []);
  const due = expired(keeper.world).find(
    (backup) =>
      (hasFailed(backup) || !upgrades.some((upgrade) => upgrade.isServedBy(backup))) &&
      (backup.status?.phase !== 'Expired' || keeper.now >= updatedAt(backup) + RETRY_MS),
  );
  return due && { step: 'expire-backup', backup: due.metadata.name };
}
