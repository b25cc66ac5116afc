import type { Member } from '../../observe/world.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { healthyVotersOf } from '../shared/quorum.ts';
import type { Roster } from '../shared/roster.ts';
import { defragmentNext, REST_MS } from './defragmentation.ts';
import { careOf, isFull, isKeeper, quotaOf } from './keeper.ts';

// Above this share of the quota, the alarm would be back at once.
const FULL = 0.9;
const PAUSE_MS = 30_000;

export function relieveAlarms(roster: Roster): Verdict {
  const { world } = roster;
  if (!isKeeper(roster) || !world.membership.quorate) return undefined;
  const { alarms: raised, members } = world.membership;
  // CORRUPT on a current member, or on one that etcd can't name, is for a person to judge.
  const orphaned = raised.filter(({ member }) => member !== undefined && !members.some(({ id }) => id === member));
  const cured = orphaned.filter(({ type }) => type === 'CORRUPT');
  if (cured.length > 0) return { step: 'disarm', alarms: cured, because: 'that member is gone' };
  return isFull(world) && careOf(world).defragmentation?.enabled !== false ? reclaim(roster) : undefined;
}

/** It does not wait for a rollout to end, because none can while nothing can be written. */
function reclaim(roster: Roster): Verdict {
  const { world, scope, now } = roster;
  const { last = {}, disarmedAt = -Infinity } = world.record[scope].space ?? {};
  const voters = healthyVotersOf(world.membership);
  const share = ({ data }: Member): number => (data?.sizeBytes ?? 0) / quotaOf(world);
  const revision = Math.max(...voters.map(({ data }) => data?.revision ?? 0));
  // Outdated members may run with a smaller quota than the spec's.
  const mayHaveLess = roster.hosts.some((host) => host.outdated);
  const mayGain = (member: Member): boolean => {
    const tried = last[member.id];
    if (!tried || now >= tried.at + REST_MS) return mayHaveLess || share(member) >= FULL / 2;
    // Something has been deleted since.
    return share(member) >= FULL && tried.revision < revision && now >= tried.at + PAUSE_MS;
  };
  const due = voters.filter(mayGain);
  if (due.length > 0) return defragmentNext(roster, due, revision);
  if (voters.some((member) => share(member) >= FULL) || now < disarmedAt + PAUSE_MS) return undefined;
  const alarms = world.membership.alarms.filter(({ type }) => type === 'NOSPACE');
  return { step: 'disarm', alarms, because: 'there is space again' };
}

const REMEDIES: Record<string, string> = {
  NOSPACE:
    'If it stays, live data fills the quota: delete some, and Quorate frees the space, unless defragmentation is off.',
  CORRUPT:
    'Stop etcd on the corrupt member, so that it is replaced, or restore a backup. Quorate disarms the alarm once the member that it names is gone. If it names none, run etcdctl alarm disarm after the stop.',
};

export function alarms(roster: Roster): Wait | undefined {
  if (!isKeeper(roster)) return undefined;
  const lines = [...Map.groupBy(roster.world.membership.alarms, ({ type }) => type)].map(([type, raised]) => {
    const members = raised.flatMap(({ member }) => member ?? []).sort();
    return `etcd has raised ${type}${members.length > 0 ? ` on ${members.join(', ')}` : ''}. ${REMEDIES[type] ?? ''}`;
  });
  return lines.length === 0 ? undefined : wait('EtcdAlarm', lines.sort().join(' ').trim(), 2000);
}
