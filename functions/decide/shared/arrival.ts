import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, recordName, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { namesControlPlane } from '../../observe/owners.ts';
import { isArriving } from '../../observe/arrival.ts';
import type { Scope, World } from '../../observe/world.ts';
import { wait, type Verdict } from '../decision.ts';
import { unmatchedMembers } from './quorum.ts';
import { isNew, type Case } from './roster.ts';

/**
 * A restore brings objects in any order, and one that is still on its way looks like one that never was, or is lost.
 * So nothing is done until all that the record knows of is here.
 */
export function awaitArrival({ world, scope, owner }: Case): Verdict {
  if (!isArriving(owner)) return undefined;
  const awaited = world.recordMetadata ? notArrived(world, scope) : [`ConfigMap ${recordName(world.key.name)}`];
  if (awaited.length === 0) return { step: 'finish-arrival' };
  const remedy = `If that will never come, remove the annotation ${ANNOTATION.arriving}.`;
  return wait('Arriving', `It was moved or restored, and waits for: ${awaited.join(', ')}. ${remedy}`, 2000);
}

function notArrived(world: World, scope: Scope): string[] {
  const { key, cluster, controlPlane, etcdCluster, record } = world;
  const served = recordedMachines(world, 'controlPlane').length > 0;
  const named = namesControlPlane(cluster) ?? (served ? namesControlPlane(cluster, KUBEADM_CONTROL_PLANES) : undefined);
  // Until the Cluster says so, the bootstrap provider would have a new machine run `kubeadm init`.
  const forgotInit = record.controlPlane.initialized && !cluster?.status?.initialization?.controlPlaneInitialized;
  return [
    ...(named !== undefined && !controlPlane ? [`${cluster?.spec?.controlPlaneRef?.kind} ${named}`] : []),
    ...(recordedMachines(world, 'etcd').length > 0 && !etcdCluster ? ['its EtcdCluster'] : []),
    ...[...missingMachines(world, 'etcd'), ...missingMachines(world, 'controlPlane')].map((name) => `Machine ${name}`),
    ...(world.missingParts ?? []),
    ...rootSecrets(world, scope).flatMap((purpose) =>
      world.secrets[purpose] ? [] : `Secret ${secretName(key.name, purpose)}`,
    ),
    ...(scope === 'controlPlane' && forgotInit ? ['the Cluster to report an initialised control plane'] : []),
  ];
}

/** One whose creation was interrupted may never have existed. */
function recordedMachines({ record }: World, scope: Scope): string[] {
  const { timers, pending } = record[scope];
  const unfinished = pending?.step.step.startsWith('create-') ? pending.step['machine'] : undefined;
  return Object.keys(timers).filter((key) => !key.startsWith('member/') && key !== unfinished);
}

/** The record may still list one that has just gone. That one was up once, and has left no member or Node behind. */
function missingMachines(world: World, scope: Scope): string[] {
  const noTrace =
    scope === 'etcd' ? world.membership.quorate && unmatchedMembers(world).length === 0 : areNodesMatched(world);
  return recordedMachines(world, scope).filter((name) => {
    const timer = world.record[scope].timers[name];
    const hasGone = noTrace && timer !== undefined && !isNew(timer);
    return !hasGone && !world.machines[scope].some((each) => each.name === name);
  });
}

function areNodesMatched({ workload, machines }: World): boolean {
  const known = machines.controlPlane.flatMap(({ providerId }) => providerId ?? []);
  return workload.reachable && workload.nodes.every(({ providerId = '' }) => known.includes(providerId));
}

function rootSecrets(world: World, scope: Scope): SecretPurpose[] {
  if (Object.keys(world.record[scope].timers).length === 0) return [];
  if (scope === 'etcd') return ['managed-etcd'];
  return ['ca', 'sa', 'proxy', ...(world.record.controlPlane.clusterId === undefined ? [] : (['etcd'] as const))];
}
