import { DEFRAGMENTATION_HOLD } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import type { Timer } from '../../lib/api/record.ts';
import { repairPolicy, type RepairPolicy } from '../../lib/api/remediation.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { wait, type Wait } from './decision.ts';
import type { Drift } from './drift.ts';
import { isInherited, type Member } from './etcd.ts';
import type { MachineFacts, MachineOwner, Owner, Scope, World } from './world.ts';

/** One of a cluster's two objects, at one moment. */
export interface PoolContext<T extends Owner = Owner> {
  world: World;
  scope: Scope;
  owner: T;
  now: number;
}

/** An object and its machines, with all that follows from the observation. This is what rules are given. */
export interface Pool<T extends Owner = MachineOwner> extends PoolContext<T> {
  replicas: number;
  /** The oldest is first. */
  machines: MachineState[];
  membersWithoutMachine: MemberWithoutMachine[];
}

/** A pool whose machines Quorate creates and deletes. */
export interface ManagedPool<T extends MachineOwner = MachineOwner> extends Pool<T> {
  /** The hash of the spec, which a new machine would get. */
  revision: string;
  /** Why no healthy machine is replaced for being outdated, for now. Repairs go on. */
  rolloutBlocker?: Wait;
}

export interface Health extends Timer {
  /** When it will count as dead, unless its state changes first. */
  deadline?: number;
  dead: boolean;
}

export interface MachineState extends MachineFacts, Health {
  createdAt: number;
  member?: Member;
  /** Why it differs from a machine that would be created now. */
  drift: Drift[];
  /** Its drift calls for its replacement. */
  outdated: boolean;
  /** Why it is not healthy. */
  problem?: string;
}

export interface MemberWithoutMachine extends Health {
  member: Member;
}

// A machine that is being deleted anyway needs only long enough to tell its death from one lost probe.
const SHORT_GRACE_SECONDS = 5;
// API servers keep asking an isolated member until its machine is gone, so each second of grace is a second of outage.
// This is several times as long as an election takes.
const ISOLATED_GRACE_SECONDS = 10;

export const repairPolicyOf = ({ owner }: PoolContext): RepairPolicy => repairPolicy(owner.spec.remediation);
export const isHealthy = ({ state }: Timer): boolean => state === 'healthy';
/** It has never been healthy. */
export const isNew = ({ state }: Timer): boolean => state === 'joining' || state === 'learning';
/** Cluster API calls a control-plane Machine ready once it has a Node, and that Node is ready. */
export const isReady = (machine: MachineState): boolean =>
  isHealthy(machine) && !machine.deleting && machine.nodeName !== undefined && !machine.reportedUnready;
export const timerOf = ({ world, scope }: PoolContext, key: string): Timer | undefined =>
  world.record[scope].timers[key];
export const memberTimerKey = ({ id }: Member): string => `member/${id}`;

/** The record says since when a state has lasted, so that a grace period holds across workers and restarts. */
export function healthOf(
  context: PoolContext,
  key: string,
  state: Timer['state'],
  leaving: boolean,
  member?: Member,
): Health {
  const timer = timerOf(context, key);
  const since = timer?.state === state ? timer.since : context.now;
  if (state === 'healthy' || state === 'unknown') return { state, since, dead: false };
  const { unhealthyAfterSeconds, bootTimeoutSeconds } = repairPolicyOf(context);
  const grace = leaving ? Math.min(SHORT_GRACE_SECONDS, unhealthyAfterSeconds) : unhealthyAfterSeconds;
  const isolatedSince = state === 'sick' && member?.isolated ? (timer?.isolatedSince ?? context.now) : undefined;
  const deadline = Math.min(
    since + 1000 * (state === 'sick' ? grace : bootTimeoutSeconds),
    (isolatedSince ?? Infinity) + 1000 * ISOLATED_GRACE_SECONDS,
  );
  return { state, since, isolatedSince, deadline, dead: context.now >= deadline };
}

type Conclusions = Pick<
  MachineState,
  'addresses' | 'member' | 'problem' | 'drift' | 'outdated' | 'expiresAt' | 'renewAt' | 'renewingSince'
>;

export function machineState(
  machine: MachineFacts,
  { state, since, isolatedSince, deadline, dead }: Health,
  { addresses, member, problem, drift, outdated, expiresAt, renewAt, renewingSince }: Conclusions,
): MachineState {
  // Listing the new keys before the spread lets V8 give all these objects one shape, which is much faster.
  return {
    state,
    since,
    isolatedSince,
    expiresAt,
    renewAt,
    renewingSince,
    deadline,
    dead,
    member,
    problem,
    drift,
    outdated,
    ...machine,
    addresses,
  };
}

export function findMembersWithoutMachine(
  context: PoolContext,
  machines: readonly MachineState[],
): MemberWithoutMachine[] {
  const { members, hasQuorum } = context.world.etcd;
  return members
    .filter((member) => !machines.some((machine) => machine.member === member))
    .map((member) => {
      const state = member.healthy ? 'healthy' : hasQuorum && !member.unknown ? 'sick' : 'unknown';
      const leaving = !isInherited(context.world, member);
      return { member, ...healthOf(context, memberTimerKey(member), state, leaving, member) };
    });
}

/** A reconcile needs each pool several times in a row. A WeakMap would keep every world alive until a full collection. */
export function reuseLastPool<T extends Owner, P extends PoolContext<T>>(
  build: (world: World, owner: T, now: number) => P,
): typeof build {
  let last: P | undefined;
  return (world, owner, now) =>
    last?.world === world && last.owner === owner && last.now === now ? last : (last = build(world, owner, now));
}

/** A person's pause of the Cluster or of this object. The hold that Quorate puts on a control plane is not one. */
export function pauseOf({ world, scope, owner }: PoolContext): Wait | undefined {
  if (scope === 'etcd') return pauseOfObject(world, owner);
  if (!world.maintenance) return pauseOfObject(world, owner, [HOLD]);
  return pauseOfMaintained(world, owner) ?? pauseOfObject(world, world.maintenance);
}

/** A person's pause of a KubeadmControlPlane that has an EtcdMaintenance, or of its Cluster. */
export function pauseOfMaintained(world: World, owner: Owner): Wait | undefined {
  return pauseOfObject(world, owner, [HOLD, DEFRAGMENTATION_HOLD], `KubeadmControlPlane ${owner.metadata.name}`);
}

/** `holds` are the values of the paused annotation that are Quorate's own. */
export function pauseOfObject(
  world: World,
  { metadata }: KubeObject,
  holds: string[] = [],
  name = 'It',
): Wait | undefined {
  const { annotations = {} } = metadata;
  const value = annotations[ANNOTATION.paused];
  if (world.cluster?.spec?.paused) return wait('Paused', `Cluster ${world.key.name} has spec.paused set.`);
  if (ANNOTATION.deleteForMove in annotations) return wait('Paused', 'It is being moved by clusterctl.');
  if (value === undefined || holds.includes(value)) return undefined;
  return wait('Paused', `${name} has the annotation ${ANNOTATION.paused}. Remove that to go on.`);
}

// This is longer than the deadline of any one request, so by then a dead worker's last request has landed or never will.
const IN_FLIGHT_MS = 8000;

/** A wait for as long as the worker that claimed a step may still be running it. */
export function stepInFlight({ world, scope, now }: PoolContext): Wait | undefined {
  const { pending } = world.record[scope];
  if (!pending || now >= pending.at + IN_FLIGHT_MS) return undefined;
  return wait('StepInFlight', `The step ${pending.step.step} may still be running.`, pending.at + IN_FLIGHT_MS - now);
}
