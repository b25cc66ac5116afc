import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import type { Failure } from '../../lib/api/failure.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import type { Clients } from '../clients.ts';
import { decide, type Decisions } from '../decide.ts';
import { retryOnConflict } from '../effects/conflicts.ts';
import { RecordStore } from '../effects/record-store.ts';
import { isLogging } from '../features/backup/change-log.ts';
import { backupFailures } from '../features/backup/failures.ts';
import { backupContext } from '../features/backup/rules.ts';
import { withEffectiveSpecs } from '../features/rollout/effective-spec.ts';
import { progressTypeOf, STEP_FAILED } from '../model/conditions.ts';
import { isStep } from '../model/decision.ts';
import type { Reporter, World } from '../model/world.ts';
import type { ReachedMember } from '../observe/etcd.ts';
import { observe } from '../observe/observe.ts';

/** What a reconcile has learnt about the cluster's failures, once it has observed the cluster and written status. */
export interface Findings {
  /** A task leaves its error in Kubernetes, so these are read afresh each time. */
  failedTasks: Failure[];
  /** Whether a step that failed earlier is still to be tried again. */
  isStillDue(failure: Failure): boolean;
  /** Whether the cluster should have a job that copies etcd's changes. */
  logsChanges?: boolean;
  /** When the first of the cluster's certificates that are still valid expires. */
  nextExpiry?: number;
  /** The members whose metrics the worker should export. */
  members?: ReachedMember[];
}

export function findingsOf(world: World, decisions: Decisions, owners: Reporter[], now: number): Findings {
  // Between two attempts at a step, something else may be decided. Status goes on showing the failure meanwhile.
  const shown = owners.flatMap((owner) => findCondition(owner, progressTypeOf(owner)) ?? []);
  const backups = backupContext(world, now);
  return {
    logsChanges: backups && isLogging(backups),
    nextExpiry: nextExpiryIn(world, now),
    failedTasks: [...backupFailures(world, now).map(({ failure }) => failure), ...failedDefragmentations(world, now)],
    isStillDue: ({ step, error }) =>
      Object.values(decisions).some((decision) => isStep(decision) && decision.step === step) ||
      shown.some(({ reason, message }) => reason === STEP_FAILED && message.includes(error)),
  };
}

function nextExpiryIn({ etcd, workload, secrets, machines }: World, now: number): number {
  const holders = [...etcd.members, ...(workload.reachable ? workload.nodes : []), ...Object.values(secrets)];
  const expiries = [
    ...holders.map((holder) => holder?.expiresAt),
    ...machines.controlPlane.map(({ etcdClientExpiresAt }) => etcdClientExpiresAt),
  ];
  return Math.min(...expiries.map((expiresAt = 0) => (expiresAt > now ? expiresAt : Infinity)));
}

/** One counts only if the rules would defragment that member again, but for the rest that follows each attempt. */
function failedDefragmentations(world: World, now: number): Failure[] {
  const { scope } = world.etcd;
  const { space } = world.record[scope];
  return Object.entries(space?.last ?? {}).flatMap(([member, { error }]) => {
    if (error === undefined) return [];
    const record = structuredClone(world.record);
    delete record[scope].space?.last[member];
    delete record[scope].space?.busy;
    const next = decide({ ...world, record }, now)[scope];
    const isDue =
      isStep(next) &&
      ((next.step === 'start-defragmentation' && next.member === member) ||
        (next.step === 'move-leader' && next.from === member));
    return isDue ? { step: 'defragment', subject: member, error } : [];
  });
}

/**
 * A person's retry. It starts nothing itself: it only makes a failed task due again, so that the next reconcile starts
 * it by the usual rules. A failed step is due anyway.
 */
export async function makeDueAgain(clients: Clients, key: ClusterKey, { step, subject }: Failure): Promise<void> {
  if (subject === undefined) return;
  const isMeant = (failure: Failure): boolean => failure.step === step && failure.subject === subject;
  await retryOnConflict(async () => {
    const observation = await observe(clients, key);
    if (!observation) return;
    const now = clients.now();
    const world = withEffectiveSpecs(observation.world, now);
    const backup = backupFailures(world, now).find(({ failure }) => isMeant(failure));
    if (backup) await clients.kube.replace(ETCD_BACKUPS, backup.retried, 'status');
    if (failedDefragmentations(world, now).some(isMeant))
      await new RecordStore(clients.kube, world).update((record) => {
        delete record[world.etcd.scope].space?.last[subject];
      });
  });
}
