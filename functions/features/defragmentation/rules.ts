import { etcdEndpointsOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { apiServerPool } from '../../model/api-server-pool.ts';
import { ownBackups } from '../../model/backups.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { isOutOfSpace, type Member } from '../../model/etcd.ts';
import { healthyVotersOf, votersOf } from '../../model/members.ts';
import { isHealthy, type Pool } from '../../model/pool.ts';
import { nextRestore } from '../../model/restores.ts';
import { endpointsForApiServers } from '../../model/stable-endpoints.ts';
import { waitForWindow } from '../../model/turn.ts';
import type { Owner } from '../../model/world.ts';

/** Keeping etcd's database below its quota, and clearing its alarms. */

const MIB = 1024 ** 2;
export const NEAR_QUOTA = 0.8;
// Above this share of the quota, a NOSPACE alarm that was cleared would be raised again at once.
const FULL = 0.9;
// How long a member is left alone after a defragmentation, usually and under NOSPACE.
const REST_MS = 10 * 60_000;
const SHORT_REST_MS = 30_000;
// A member answers nothing while it is being defragmented. If it still answers after this long, the task was lost.
const START_MS = 30_000;
const GIVE_UP_MS = 15 * 60_000;
// If etcd has no quorum and a person has asked for a restore, the member gets only this long to bring the quorum back.
const GIVE_WAY_MS = 2 * 60_000;

/** Nothing else happens meanwhile, so that no rollout overlaps with it and the silent member is not taken for dead. */
export function awaitDefragmentation({ world, scope, machines, now }: Pool<Owner>): Decision {
  const { busy } = world.record[scope].space ?? {};
  if (!busy) return undefined;
  const machine = machines.find(({ member }) => member?.id === busy.member);
  const patience = !world.etcd.hasQuorum && nextRestore(world) ? GIVE_WAY_MS : GIVE_UP_MS;
  const end = busy.since + (machine?.member?.healthy ? START_MS : patience);
  if (now >= end) return { step: 'end-defragmentation' };
  return wait('Defragmenting', `Member ${busy.member} is being defragmented.`, Math.min(2000, end - now));
}

export function defragment(pool: Pool<Owner>): Decision {
  const due = dueForDefragmentation(pool);
  return due.length > 0 && !waitForWindow(pool) ? defragmentNext(pool, due) : undefined;
}

export function reportDefragmentation(pool: Pool<Owner>): Wait | undefined {
  return dueForDefragmentation(pool).length > 0 ? waitForWindow(pool, 'A defragmentation') : undefined;
}

function dueForDefragmentation(pool: Pool<Owner>): Member[] {
  const { world, scope, now } = pool;
  const { defragmentation, quotaBytes } = world.etcd;
  const { enabled = true, minFreePercent = 50, minFreeMiB = 100 } = defragmentation ?? {};
  // Defragmenting the only member stalls the API. etcd reuses free space, so by default that waits until the quota is near.
  const minBytes = votersOf(world.etcd).length > 1 || defragmentation ? 0 : NEAR_QUOTA * quotaBytes;
  const isWorthIt = ({ id, data }: Member): boolean => {
    if (!data || now < (world.record[scope].space?.last[id]?.at ?? -Infinity) + REST_MS) return false;
    const free = data.sizeBytes - data.usedBytes;
    return data.sizeBytes >= minBytes && free >= minFreeMiB * MIB && 100 * free >= minFreePercent * data.sizeBytes;
  };
  const due = enabled ? healthyVotersOf(world.etcd).filter(isWorthIt) : [];
  return due.length > 0 && areApiServersSettled(pool) ? due : [];
}

function areApiServersSettled({ world, scope, now }: Pool<Owner>): boolean {
  const servers = scope === 'etcd' ? apiServerPool(world, now) : undefined;
  if (!servers) return true;
  return (
    !world.record.controlPlane.pending &&
    sameEndpoints(etcdEndpointsOf(servers.owner), endpointsForApiServers(world)) &&
    servers.machines.length === servers.replicas &&
    servers.machines.every((machine) => isHealthy(machine) && !machine.deleting && !machine.outdated)
  );
}

/** Followers go first. Before the leader's turn, leadership is moved to another member if there is one. */
function defragmentNext({ world, machines }: Pool<Owner>, due: Member[], compactTo?: number): Decision {
  if (ownBackups(world).some(({ status }) => status?.phase === 'Running')) return undefined;
  const member = due.find(({ leader }) => !leader) ?? due[0];
  if (!member) return undefined;
  const machine = machines.find((each) => each.member === member)?.name;
  const to = machines.flatMap(({ member: other, deleting, outdated }) =>
    other?.healthy && !other.learner && other !== member && !deleting && !outdated ? other.id : [],
  );
  if (member.leader && to.length > 0) return { step: 'move-leader', from: member.id, to, machine };
  return { step: 'start-defragmentation', member: member.id, machine, revision: member.data?.revision ?? 0, compactTo };
}

export function clearAlarms(pool: Pool<Owner>): Decision {
  const { world } = pool;
  const { hasQuorum, alarms, members, defragmentation } = world.etcd;
  if (!hasQuorum) return undefined;
  // CORRUPT is left to a person, unless it names a member that has been removed.
  const stale = alarms.filter(
    ({ type, member }) => type === 'CORRUPT' && member !== undefined && !members.some(({ id }) => id === member),
  );
  if (stale.length > 0) return { step: 'disarm', alarms: stale, because: 'that member is gone' };
  return isOutOfSpace(world) && defragmentation?.enabled !== false ? freeSpace(pool) : undefined;
}

/** It does not wait for a rollout to end, because no rollout can end while etcd takes no writes. */
function freeSpace(pool: Pool<Owner>): Decision {
  const { world, scope, now } = pool;
  const { last = {}, disarmedAt = -Infinity } = world.record[scope].space ?? {};
  const voters = healthyVotersOf(world.etcd);
  const share = ({ data }: Member): number => (data?.sizeBytes ?? 0) / world.etcd.quotaBytes;
  const revision = Math.max(...voters.map(({ data }) => data?.revision ?? 0));
  const mayHaveSmallerQuota = pool.machines.some(({ outdated }) => outdated);
  const mayShrink = (member: Member): boolean => {
    const tried = last[member.id];
    if (!tried || now >= tried.at + REST_MS) return mayHaveSmallerQuota || share(member) >= FULL / 2;
    // Under NOSPACE, only a deletion raises the revision.
    return share(member) >= FULL && tried.revision < revision && now >= tried.at + SHORT_REST_MS;
  };
  const due = voters.filter(mayShrink);
  if (due.length > 0) return defragmentNext(pool, due, revision);
  if (voters.some((member) => share(member) >= FULL) || now < disarmedAt + SHORT_REST_MS) return undefined;
  const alarms = world.etcd.alarms.filter(({ type }) => type === 'NOSPACE');
  return { step: 'disarm', alarms, because: 'there is space again' };
}

const REMEDIES: Record<string, string> = {
  NOSPACE:
    'If it stays, live data fills the quota: delete some, and Quorate frees the space, unless defragmentation is off.',
  CORRUPT:
    'Stop etcd on the corrupt member, so that it is replaced, or restore a backup. Quorate disarms the alarm once the member that it names is gone. If it names none, run etcdctl alarm disarm after the stop.',
};

export function reportAlarms({ world }: Pool<Owner>): Wait | undefined {
  const lines = [...Map.groupBy(world.etcd.alarms, ({ type }) => type)].map(([type, raised]) => {
    const members = raised.flatMap(({ member }) => member ?? []).sort();
    return `etcd has raised ${type}${members.length > 0 ? ` on ${members.join(', ')}` : ''}. ${REMEDIES[type] ?? ''}`;
  });
  return lines.length === 0 ? undefined : wait('EtcdAlarm', lines.sort().join(' ').trim(), 2000);
}
