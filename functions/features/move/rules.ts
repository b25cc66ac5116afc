import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, recordName, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { hasAnnotation } from '../../../lib/kube/objects.ts';
import { wait, type Decision } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { membersAtNoAddress } from '../../model/members.ts';
import { placeholderNodeName } from '../../model/nodes.ts';
import { isNew, type Pool } from '../../model/pool.ts';
import { controlPlaneNamedBy, isArriving, type Scope, type World } from '../../model/world.ts';

/** Moving a cluster's objects to another management cluster, with `clusterctl move` or from a backup. */

/**
 * `clusterctl move` refuses a Machine that names no Node, before it writes anything that Quorate could react to. But a
 * Machine whose Node doesn't exist fails each of Cluster API's reconciles, and its deletion involves the workload's API.
 * So an etcd Machine names one only on request, and loses it when it is deleted.
 */
export function setPlaceholderNodes({ owner, machines }: EtcdPool): Decision[] {
  const isRequested = hasAnnotation(owner, ANNOTATION.prepareMove);
  return machines.map((machine) => {
    const { name, nodeName, deleting, addresses } = machine;
    if (nodeName !== undefined && nodeName !== placeholderNodeName(machine)) return undefined;
    const present = isRequested && !deleting && addresses.length > 0;
    return present === (nodeName !== undefined) ? undefined : { step: 'set-placeholder-node', machine: name, present };
  });
}

/**
 * Objects arrive in any order, and one that is still on its way looks like one that was lost or never existed. So nothing
 * is done until everything that the record knows of is here.
 */
export function awaitAllObjects({ world, scope, owner }: Pool): Decision {
  if (!isArriving(owner)) return undefined;
  const awaited = world.recordMetadata ? missingObjects(world, scope) : [`ConfigMap ${recordName(world.key.name)}`];
  if (awaited.length === 0) return { step: 'finish-arrival' };
  const remedy = `If that will never come, remove the annotation ${ANNOTATION.arriving}.`;
  return wait('Arriving', `It was moved or restored, and waits for: ${awaited.join(', ')}. ${remedy}`, 2000);
}

function missingObjects(world: World, scope: Scope): string[] {
  const { key, cluster, controlPlane, etcdCluster, record } = world;
  const hadApiServers = recordedMachines(world, 'controlPlane').length > 0;
  const named =
    controlPlaneNamedBy(cluster) ?? (hadApiServers ? controlPlaneNamedBy(cluster, KUBEADM_CONTROL_PLANES) : undefined);
  // Until the Cluster's status says so again, the bootstrap provider would have a new machine run `kubeadm init`.
  const lacksInitialized = record.controlPlane.initialized && !cluster?.status?.initialization?.controlPlaneInitialized;
  return [
    ...(named !== undefined && !controlPlane ? [`${cluster?.spec?.controlPlaneRef?.kind} ${named}`] : []),
    ...(recordedMachines(world, 'etcd').length > 0 && !etcdCluster ? ['its EtcdCluster'] : []),
    ...[...missingMachines(world, 'etcd'), ...missingMachines(world, 'controlPlane')].map((name) => `Machine ${name}`),
    ...(world.missingParts ?? []),
    ...expectedRootSecrets(world, scope).flatMap((purpose) =>
      world.secrets[purpose] ? [] : `Secret ${secretName(key.name, purpose)}`,
    ),
    ...(scope === 'controlPlane' && lacksInitialized ? ['the Cluster to report an initialised control plane'] : []),
  ];
}

/** A machine whose creation was interrupted is left out, because its Machine may never have existed. */
function recordedMachines({ record }: World, scope: Scope): string[] {
  const { timers, pending } = record[scope];
  const unfinished = pending?.step.step.startsWith('create-') ? pending.step['machine'] : undefined;
  return Object.keys(timers).filter((key) => !key.startsWith('member/') && key !== unfinished);
}

/** The record may still list a machine that was deleted just before the move. That one has left no member or Node behind. */
function missingMachines(world: World, scope: Scope): string[] {
  const isAllMatched =
    scope === 'etcd' ? world.etcd.hasQuorum && membersAtNoAddress(world).length === 0 : areNodesMatched(world);
  return recordedMachines(world, scope).filter((name) => {
    const timer = world.record[scope].timers[name];
    const wasDeleted = isAllMatched && timer !== undefined && !isNew(timer);
    return !wasDeleted && !world.machines[scope].some((each) => each.name === name);
  });
}

function areNodesMatched({ workload, machines }: World): boolean {
  const known = machines.controlPlane.flatMap(({ providerId }) => providerId ?? []);
  return workload.reachable && workload.nodes.every(({ providerId = '' }) => known.includes(providerId));
}

function expectedRootSecrets({ record }: World, scope: Scope): SecretPurpose[] {
  if (Object.keys(record[scope].timers).length === 0) return [];
  if (scope === 'etcd') return ['managed-etcd'];
  return ['ca', 'sa', 'proxy', ...(record.controlPlane.clusterId === undefined ? [] : (['etcd'] as const))];
}
