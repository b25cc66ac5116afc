import { isDeepStrictEqual } from 'node:util';
import {
  ETCD_RESTORES,
  isOver,
  type EtcdRestore,
  type EtcdRestoreStatus,
  type RestorePhase,
} from '../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { prune } from '../../lib/kube/prune.ts';
import { BUMP } from '../features/restore/initial-data.ts';
import { undoCondition } from '../features/undo/status.ts';
import type { Decisions } from '../decide.ts';
import { isVerified } from '../model/backups.ts';
import type { ConditionState } from '../model/conditions.ts';
import { isStep, type Decision } from '../model/decision.ts';
import { isReplacedId } from '../model/etcd.ts';
import { isCheckedFor, isUnderWay, presentClusterId, refusalOf, sourceOf } from '../model/restores.ts';
import type { World } from '../model/world.ts';
import { describeStep } from '../steps.ts';
import { toConditions } from './conditions.ts';

const BUMPED = 'RevisionBumped';
const HOLDS_UP_BACKUPS = new Set(['Paused', 'Defragmenting']);
const PHASES = { preparing: 'Preparing', building: 'Building', switching: 'Switching', abandoned: 'Refused' } as const;

export async function writeRestoreStatus(
  kube: KubeApi,
  world: World,
  decisions: Decisions,
  now: number,
): Promise<void> {
  // Without the record it is unknown how far a restore has come, and `Refused` and `Completed` can't be taken back.
  if (world.recordProblem !== undefined || (world.etcd.pools.length > 0 && !world.recordMetadata)) return;
  for (const seen of world.restores.filter((each) => each.status?.phase !== 'Completed')) {
    const { phase, message } = progressOf(world, seen, decisions);
    const request = phase === 'Refused' && !isOver(seen) ? await refuse(kube, seen, message) : seen;
    const completed = { type: 'Completed', holds: phase === 'Completed', reason: phase };
    const conditions = toConditions(
      request,
      [completed, ...bumpOf(world, request), ...undoCondition(world, request)],
      now,
    );
    const status = prune({ phase, message, point: pointOf(world, request), conditions });
    if (!isDeepStrictEqual(status, request.status)) await kube.replace(ETCD_RESTORES, { ...request, status }, 'status');
  }
}

/** A refusal goes into an annotation, because status can be lost. */
function refuse(kube: KubeApi, { metadata }: EtcdRestore, why = ''): Promise<EtcdRestore> {
  const patch = { resourceVersion: metadata.resourceVersion, annotations: { [ANNOTATION.refused]: why } };
  return kube.patch(ETCD_RESTORES, metadata, { metadata: patch });
}

function progressOf(
  world: World,
  request: EtcdRestore,
  decisions: Decisions,
): { phase: RestorePhase; message?: string } {
  const { restore } = world.record.etcd;
  const own = decisions[world.etcd.scope];
  const refused = request.metadata.annotations?.[ANNOTATION.refused];
  if (refused !== undefined) return { phase: 'Refused', message: refused };
  if (restore && isUnderWay(world, request)) {
    const phase = PHASES[restore.phase];
    if (phase === 'Refused')
      return { phase, message: 'A restore with this name is still being cancelled. Wait for that to end.' };
    const isHeldUp =
      decisions.controlPlane && !isStep(decisions.controlPlane) && decisions.controlPlane.wait !== 'Restoring';
    const servers = (phase === 'Switching' || isHeldUp) && !isStep(own) ? decisions.controlPlane : undefined;
    return { phase, message: messageOf(servers ?? own) };
  }
  if (request.status?.phase === 'Switching' && presentClusterId(world) !== request.spec.replacesClusterID) {
    return restore && restore.phase === 'preparing'
      ? { phase: 'Refused', message: `The restore ${restore.name} has taken its place.` }
      : { phase: 'Completed' };
  }
  const refusal = refusalOf(world, request);
  if (refusal !== undefined) return { phase: 'Refused', message: refusal };
  const source = sourceOf(world, request);
  // With its data verified it would begin at once, so any wait is what holds it up.
  const isReady = source !== undefined && isVerified(source) && isCheckedFor(request, source);
  const held = own && !isStep(own) && (isReady || HOLDS_UP_BACKUPS.has(own.wait)) ? own.message : undefined;
  return { phase: 'Preparing', message: held ?? 'The data is being verified.' };
}

function pointOf(world: World, request: EtcdRestore): EtcdRestoreStatus['point'] {
  const backup = request.spec.from.time === undefined ? undefined : sourceOf(world, request);
  const { takenAt: time, revision } = backup?.status ?? {};
  return backup && time && revision !== undefined
    ? { time, revision, backup: backup.metadata.name }
    : request.status?.point;
}

function messageOf(decision: Decision): string | undefined {
  return isStep(decision) ? `${describeStep(decision)}.` : decision?.message;
}

/** It is decided once, from the revision that the new etcd reports. */
function bumpOf(world: World, request: EtcdRestore): ConditionState[] {
  const known = findCondition(request, BUMPED);
  if (known) return [{ type: BUMPED, holds: known.status === 'True', reason: known.reason, message: known.message }];
  const { source } = world.record.etcd.restore ?? {};
  const member = world.etcd.members.find(({ healthy, learner }) => healthy && !learner);
  if (!source || !member?.data || !isUnderWay(world, request) || isReplacedId(world, world.etcd.clusterId)) return [];
  // Replayed changes take fewer revisions than they did at first, so etcd may fall a little short of the sum. And a
  // trial machine was given its bump before `source.bump` was worked out, so only the least bump is certain.
  if (member.data.revision >= source.revision + BUMP / 2) return [{ type: BUMPED, holds: true, reason: 'Bumped' }];
  const message = `etcd ${member.version} can't raise the revision of the restored data. Restart every kubelet and controller once the restore is done, or their caches may stay stale.`;
  return [{ type: BUMPED, holds: false, reason: 'NotSupported', message }];
}
