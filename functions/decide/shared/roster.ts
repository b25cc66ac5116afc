import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { Timer } from '../../../lib/api/record.ts';
import { repairPolicy, type RepairPolicy } from '../../../lib/api/remediation.ts';
import type { MachineFacts, Member, Scope, World } from '../../observe/world.ts';
import type { Wait } from '../decision.ts';

export type Owner = ControlPlane | EtcdCluster;

/** The question put to a ladder: what does this object need? */
export interface Case<T extends Owner = Owner> {
  world: World;
  scope: Scope;
  owner: T;
  now: number;
}

export interface Health extends Timer {
  /** When it counts as dead, unless its state changes first. */
  deadline?: number;
  dead: boolean;
}

/** A machine, with all that has been concluded about it. */
export interface Host extends MachineFacts, Health {
  createdAt: number;
  member?: Member;
  outdated: boolean;
  /** Why it is not healthy. */
  trouble?: string;
}

/** A member with no machine. */
export interface Stray extends Health {
  member: Member;
}

export interface Roster<T extends Owner = Owner> extends Case<T> {
  replicas: number;
  revision: string;
  /** Oldest first. */
  hosts: Host[];
  strays: Stray[];
  /** Why no healthy machine is replaced for being outdated, for now. */
  frozen?: Wait;
}

/** A pass needs its roster to decide, and again to report. A WeakMap would keep every world until a full collection. */
export function oncePerCase<T extends Owner, R extends Case<T>>(
  build: (subject: Case<T>) => R,
): (subject: Case<T>) => R {
  let last: R | undefined;
  return (subject) => {
    const { world, owner, now } = subject;
    return last?.world === world && last.owner === owner && last.now === now ? last : (last = build(subject));
  };
}

// What is leaving anyway needs only long enough to tell its death from one lost probe.
const SHORT_GRACE_SECONDS = 5;
// API servers keep asking a member that is cut off until its machine is gone, so each second of grace is one of outage.
// This is several times what an election takes.
const ISOLATED_GRACE_SECONDS = 10;

export const policyOf = ({ owner }: Case): RepairPolicy => repairPolicy(owner.spec.remediation);
export const isHealthy = ({ state }: Timer): boolean => state === 'healthy';
export const isNew = ({ state }: Timer): boolean => state === 'joining' || state === 'learning';
export const timerOf = ({ world, scope }: Case, key: string): Timer | undefined => world.record[scope].timers[key];
/** It was built by hand, before its etcd was adopted, and serves until it has been replaced. */
export const isInherited = ({ record }: World, { id }: Member): boolean => record.etcd.inherited?.includes(id) ?? false;
export const strayKey = ({ id }: Member): string => `member/${id}`;

/** Dates a state from the record's timer, so that a grace period holds across workers and restarts. */
export function healthOf(subject: Case, key: string, state: Timer['state'], leaving: boolean, member?: Member): Health {
  const timer = timerOf(subject, key);
  const since = timer?.state === state ? timer.since : subject.now;
  if (state === 'healthy' || state === 'unknown') return { state, since, dead: false };
  const { unhealthyAfterSeconds, bootTimeoutSeconds } = policyOf(subject);
  const grace = leaving ? Math.min(SHORT_GRACE_SECONDS, unhealthyAfterSeconds) : unhealthyAfterSeconds;
  const isolatedSince = state === 'sick' && member?.isolated ? (timer?.isolatedSince ?? subject.now) : undefined;
  const deadline = Math.min(
    since + 1000 * (state === 'sick' ? grace : bootTimeoutSeconds),
    (isolatedSince ?? Infinity) + 1000 * ISOLATED_GRACE_SECONDS,
  );
  return { state, since, isolatedSince, deadline, dead: subject.now >= deadline };
}

type Conclusions = Pick<Host, 'addresses' | 'member' | 'trouble' | 'outdated' | 'expiresAt'>;

export function hostOf(
  machine: MachineFacts,
  { state, since, isolatedSince, deadline, dead }: Health,
  { addresses, member, trouble, outdated, expiresAt }: Conclusions,
): Host {
  // With the new keys first, V8 keeps one fast shape for all hosts.
  return { state, since, isolatedSince, expiresAt, deadline, dead, member, trouble, outdated, ...machine, addresses };
}

export function findStrays(subject: Case, hosts: readonly Host[]): Stray[] {
  const { members, quorate } = subject.world.membership;
  return members
    .filter((member) => !hosts.some((host) => host.member === member))
    .map((member) => {
      const state = member.healthy ? 'healthy' : quorate && !member.seenByPeers ? 'sick' : 'unknown';
      return { member, ...healthOf(subject, strayKey(member), state, !isInherited(subject.world, member), member) };
    });
}

/** `spec.rollout.after`, once that time has passed. */
export function dueRollout({ spec }: Owner, now: number): string | undefined {
  const after = spec.rollout?.after;
  return after !== undefined && Date.parse(after) <= now ? after : undefined;
}

export function isOutdated({ owner, now }: Case, machine: MachineFacts, revision: string): boolean {
  if (machine.revision !== revision) return true;
  const due = dueRollout(owner, now);
  // Creation times are whole seconds from another clock, so the stamp is what clears a machine made just after.
  return due !== undefined && machine.createdAt <= Date.parse(due) && machine.rolloutAfter !== due;
}
