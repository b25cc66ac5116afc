import { isDeepStrictEqual } from 'node:util';
import { ETCD_RESTORES, isOver, type EtcdRestore, type RestorePhase } from '../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { prune } from '../../lib/kube/prune.ts';
import type { Lane } from '../decide/decide.ts';
import { isStep, type Verdict } from '../decide/decision.ts';
import { isUnderWay, refusalOf } from '../decide/etcd/restore-requests.ts';
import { stampedClusterId } from '../observe/succession.ts';
import type { World } from '../observe/world.ts';
import { definitionOf } from '../steps/registry.ts';
import { toConditions, type Finding } from './conditions.ts';

const BUMPED = 'RevisionBumped';
const PHASES = { preparing: 'Preparing', building: 'Building', switching: 'Switching', abandoned: 'Refused' } as const;

export async function reportRestores(
  kube: KubeApi,
  world: World,
  all: Record<Lane, Verdict>,
  now: number,
): Promise<void> {
  // Without the record there is no telling what has been done, and an ending is for good.
  if (world.recordProblem !== undefined || (world.etcdCluster && !world.recordMetadata)) return;
  for (const seen of world.restores.filter((each) => each.status?.phase !== 'Completed')) {
    const { phase, message } = progressOf(world, seen, all);
    const request = phase === 'Refused' && !isOver(seen) ? await refuse(kube, seen, message) : seen;
    const completed = { type: 'Completed', holds: phase === 'Completed', reason: phase };
    const conditions = toConditions(request, [completed, ...bumpOf(world, request)], now);
    const status = prune({ phase, message, conditions });
    if (!isDeepStrictEqual(status, request.status)) await kube.replace(ETCD_RESTORES, { ...request, status }, 'status');
  }
}

/** Status can be lost, and a refusal must not be. */
function refuse(kube: KubeApi, { metadata }: EtcdRestore, why = ''): Promise<EtcdRestore> {
  const patch = { resourceVersion: metadata.resourceVersion, annotations: { [ANNOTATION.refused]: why } };
  return kube.patch(ETCD_RESTORES, metadata, { metadata: patch });
}

function progressOf(
  world: World,
  request: EtcdRestore,
  all: Record<Lane, Verdict>,
): { phase: RestorePhase; message?: string } {
  const { restore, clusterId = stampedClusterId(world) } = world.record.etcd;
  const refused = request.metadata.annotations?.[ANNOTATION.refused];
  if (refused !== undefined) return { phase: 'Refused', message: refused };
  if (restore && isUnderWay(world, request)) {
    const phase = PHASES[restore.phase];
    if (phase === 'Refused') return { phase, message: 'A restore of this name was called off. Wait for that to end.' };
    const isHeldUp = all.controlPlane && !isStep(all.controlPlane) && all.controlPlane.wait !== 'Restoring';
    const servers = (phase === 'Switching' || isHeldUp) && !isStep(all.etcd) ? all.controlPlane : undefined;
    return { phase, message: messageOf(servers ?? all.etcd) };
  }
  if (request.status?.phase === 'Switching' && clusterId !== request.spec.replacesClusterID) {
    return restore && restore.phase === 'preparing'
      ? { phase: 'Refused', message: `The restore ${restore.name} has taken its place.` }
      : { phase: 'Completed' };
  }
  const refusal = refusalOf(world, request);
  if (refusal !== undefined) return { phase: 'Refused', message: refusal };
  const held = all.etcd && !isStep(all.etcd) && all.etcd.wait === 'Paused' ? all.etcd.message : undefined;
  return { phase: 'Preparing', message: held ?? 'The data is being verified.' };
}

function messageOf(verdict: Verdict): string | undefined {
  return isStep(verdict) ? `${definitionOf(verdict).describe(verdict)}.` : verdict?.message;
}

/** Judged by the revision that the new etcd reports, and kept from then on. */
function bumpOf(world: World, request: EtcdRestore): Finding[] {
  const known = findCondition(request, BUMPED);
  if (known) return [{ type: BUMPED, holds: known.status === 'True', reason: known.reason, message: known.message }];
  const { source } = world.record.etcd.restore ?? {};
  const member = world.membership.members.find(({ healthy, learner }) => healthy && !learner);
  if (!source || !member?.data || !isUnderWay(world, request)) return [];
  if (member.data.revision >= source.revision + source.bump) return [{ type: BUMPED, holds: true, reason: 'Bumped' }];
  const message = `etcd ${member.version} can't put the revision forward. Restart every kubelet and controller once the restore is done, or their caches may stay stale.`;
  return [{ type: BUMPED, holds: false, reason: 'NotSupported', message }];
}
