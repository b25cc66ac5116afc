import { isDeepStrictEqual } from 'node:util';
import { numberOf } from '../../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { Timer } from '../../../lib/api/record.ts';
import { hasAnnotation } from '../../../lib/kube/objects.ts';
import type { ApiServerPool } from '../../model/api-server-pool.ts';
import { caExpiry } from '../../model/certificates.ts';
import type { Decision } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { annotatedClusterId, hasRestoredEtcd, isReplacedId, runsMembers } from '../../model/etcd.ts';
import { listDeliveryOf } from '../../model/forwarders.ts';
import { isQuorumLost } from '../../model/outage.ts';
import { isHealthy, memberTimerKey, type ManagedPool, type MachineState, type Pool } from '../../model/pool.ts';
import type { RecordedFacts } from '../../model/step.ts';
import { workingSpecText } from '../../model/working-spec.ts';
import type { Owner, Scope, World } from '../../model/world.ts';
import { isNewEtcdSilent } from '../bootstrap/unseen-etcd.ts';
import { stopIfExpired } from '../certificates/rules.ts';
import { kubeadmVersions } from '../undo/rules.ts';

/** These rules keep the record in line with what has been observed. That also rebuilds a record that was lost. */

export function recordEtcd(pool: EtcdPool): Decision {
  const { world, owner, machines, published, now } = pool;
  const { hasQuorum, clusterId: seen } = world.etcd;
  const recorded = world.record.etcd;
  const annotated = annotatedClusterId(world);
  const clusterId = recorded.clusterId ?? annotated ?? (hasQuorum ? seen : undefined);
  const needsRestore = clusterId !== undefined && !hasQuorum && (isQuorumLost(world) || stopIfExpired(pool));
  const update = recordFacts(pool, {
    clusterId,
    founder: recorded.founder ?? machines.findLast(({ isFirst }) => isFirst)?.name,
    endpoints: hasQuorum ? published : recorded.endpoints,
    noQuorumSince: needsRestore ? (recorded.noQuorumSince ?? now) : undefined,
    silentSince: isNewEtcdSilent(pool) ? (recorded.silentSince ?? now) : undefined,
    inherited: inheritedMembers(pool),
    access: world.etcd.access === 'PortForward' ? 'PortForward' : undefined,
    hasMessages: world.etcd.messages ? world.etcd.messages.length > 0 || undefined : recorded.hasMessages,
    listDelivery: listDeliveryOf(world),
  });
  if (update) return update;
  // The cluster ID is also kept in an annotation, so that losing the record can't lead to a second bootstrap. A restore
  // that was called off leaves that as it was, but with the annotation that names its first machine still to be removed.
  const isAnnotated = clusterId === annotated && !hasAnnotation(owner, ANNOTATION.startingOn);
  return clusterId && !isAnnotated ? { step: 'stamp-cluster-id', clusterId } : undefined;
}

/** The list is made once, when etcd is adopted or a lost record is rebuilt. From then on it only shrinks. */
function inheritedMembers({ world, owner, machines, membersWithoutMachine }: EtcdPool): string[] | undefined {
  const { inherited, restore } = world.record.etcd;
  if (!world.etcd.hasQuorum) return inherited;
  const ids: string[] = membersWithoutMachine.map(({ member }) => member.id);
  if (inherited) return inherited.filter((id) => ids.includes(id));
  const hasBooted = ({ name, providerId }: MachineState): boolean =>
    providerId !== undefined || world.etcd.members.some((member) => member.name === name);
  const areAddressesKnown = machines.every((machine) => machine.addresses.length > 0 || !hasBooted(machine));
  return owner.spec.adopt && areAddressesKnown && !restore ? ids : undefined;
}

export function recordControlPlane(pool: ApiServerPool): Decision {
  const { world, initialized, now } = pool;
  if (!runsMembers(pool)) return recordFacts(pool, { initialized, kubeadmVersions: kubeadmVersions(pool) });
  const recorded = world.record.controlPlane;
  const clusterId = recorded.clusterId ?? (hasStackedEtcdStarted(pool) ? world.etcd.clusterId : undefined);
  const annotated = annotatedClusterId(world);
  const needsRestore = (clusterId ?? annotated) !== undefined && !world.etcd.hasQuorum && isQuorumLost(world);
  const noQuorumSince = needsRestore ? (recorded.noQuorumSince ?? now) : undefined;
  const update = recordFacts(pool, { initialized, kubeadmVersions: kubeadmVersions(pool), clusterId, noQuorumSince });
  if (update || !clusterId || clusterId === annotated) return update;
  // An EtcdRestore has to name the ID, which may be needed when the record and every member are lost.
  return { step: 'stamp-cluster-id', clusterId };
}

/** A restored etcd counts once it serves the API, unless Quorate has already let its only machine go. */
function hasStackedEtcdStarted({ world, initialized, machines }: ApiServerPool): boolean {
  const { etcd, workload } = world;
  if (!initialized || !etcd.hasQuorum || isReplacedId(world, etcd.clusterId)) return false;
  return !hasRestoredEtcd(world) || (workload.reachable && machines.some((each) => !each.deleting || each.hasHook));
}

function recordFacts(pool: Pool<Owner>, observed: Omit<RecordedFacts, 'timers'>): Decision {
  const { world, scope } = pool;
  const facts = { ...observed, timers: timersOf(pool) };
  // After a restore of the management cluster, a member or a Node may have the name of a Machine that the copy lacks.
  const { machines, etcd, workload, record } = world;
  const named = [
    ...machines.etcd,
    ...machines.controlPlane,
    ...etcd.members,
    ...(workload.reachable ? workload.nodes : []),
  ];
  const nextMachine = named.reduce((next, each) => Math.max(next, numberOf(each) + 1), record.nextMachine);
  const isCurrent = world.recordMetadata && nextMachine === record.nextMachine && isRecorded(world, scope, facts);
  return isCurrent ? undefined : { step: 'record-facts', facts, nextMachine };
}

function timersOf({ world, scope, machines, membersWithoutMachine }: Pool<Owner>): RecordedFacts['timers'] {
  const timer = ({ state, since, expiresAt, renewAt, renewingSince, isolatedSince }: Timer): Timer => ({
    state,
    since,
    ...(expiresAt !== undefined && { expiresAt }),
    ...(renewAt !== undefined && { renewAt }),
    ...(renewingSince !== undefined && { renewingSince }),
    ...(isolatedSince !== undefined && { isolatedSince }),
  });
  const timers: RecordedFacts['timers'] = {};
  for (const machine of machines) {
    const { name, createdAt, etcdClientExpiresAt } = machine;
    const caExpiresAt = world.record[scope].timers[name]?.caExpiresAt ?? caExpiry(world, scope);
    timers[name] = {
      ...timer(machine),
      createdAt,
      ...(caExpiresAt !== undefined && { caExpiresAt }),
      ...(etcdClientExpiresAt !== undefined && { etcdClientExpiresAt }),
    };
  }
  for (const each of membersWithoutMachine) timers[memberTimerKey(each.member)] = timer(each);
  return timers;
}

export function isRecorded({ record }: World, scope: Scope, facts: Partial<RecordedFacts>): boolean {
  return Object.entries(facts).every(([key, value]) => isDeepStrictEqual(record[scope][key], value));
}

/** Keeps a copy of the spec once a machine has come up with it. `model/working-spec.ts` says what for. */
export function recordWorkingSpec({ owner, machines, revision }: ManagedPool): Decision {
  if (owner.metadata.annotations?.[ANNOTATION.workingSpec] === workingSpecText(owner)) return undefined;
  const hasWorked = machines.some((machine) => isHealthy(machine) && machine.revision === revision);
  return hasWorked ? { step: 'note-working-spec' } : undefined;
}
