import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { machineNumber } from '../../lib/api/machine-names.ts';
import { ANNOTATION, recordName } from '../../lib/api/names.ts';
import { readRecord, type ClusterRecord } from '../../lib/api/record.ts';
import { passesWatchFilter } from '../../lib/api/watch-filter.ts';
import type { Secret } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import type { Clients } from '../clients.ts';
import { expiredBackups } from '../model/backups.ts';
import { hasChangeLog } from '../model/change-log.ts';
import { etcdLayout, etcdOwnerOf, isAdopting, lastAccess } from '../model/etcd.ts';
import { hasStableSpec, needsMemberList, wantsStableEndpoints } from '../model/forwarders.ts';
import { asControlPlane, heldKubeadmControlPlane, withJoinedMachines } from '../model/stand-in.ts';
import { CONTROL_PLANE_SECRETS, managedControlPlane, type World } from '../model/world.ts';
import { neededBackupsAmong, observeBackups } from './backups.ts';
import { observeClientRenewal } from './client-renewal.ts';
import { dialMember, observeMembers } from './etcd.ts';
import { describeForwarderSecret, observeListMessages, observeOldEtcd, readForwarderSecret } from './forwarders.ts';
import { observeKeyUsers } from './key-users.ts';
import { observeMachines, withFirstCreationTimes } from './machines.ts';
import { messageReader, observeMessages, withBootExpiries } from './messages.ts';
import { findOwners } from './owners.ts';
import { withoutOthersSecrets } from './secret-names.ts';
import { describeSecrets, problemWithAdoptedCa, readSecrets, type ClusterSecrets } from './secrets.ts';
import { observeSuppliedKeys, type SuppliedKeys } from './supplied-keys.ts';
import { observeEarlierSpecs, observeTemplate, observeWorkingSpec } from './templates.ts';
import { observeWorkload } from './workload.ts';

export interface Observation {
  world: World;
  /** The content of the Secrets. It is for steps alone, so that no decision can leak it. */
  secrets: ClusterSecrets;
  suppliedKeys?: SuppliedKeys;
  forwarderSecret?: Secret;
  /** When the first read was sent. */
  readAt: number;
}

/** Reads one cluster. It gives `undefined` if the cluster has no object that Quorate manages. */
export async function observe(clients: Clients, key: ClusterKey): Promise<Observation | undefined> {
  const { kube } = clients;
  const readAt = clients.now();
  // The order of these reads matters. The record comes first, so that a successful claim against it proves that no other
  // claimed step ran while the rest was read. Machines and members come after the control plane.
  const [stored, cluster] = await Promise.all([
    kube.get(CONFIG_MAPS, { namespace: key.namespace, name: recordName(key.name) }),
    kube.get(CLUSTERS, key),
  ]);
  const owners = { key, cluster, ...(await findOwners(kube, key, cluster, { watchFilter: clients.watchFilter })) };
  const { controlPlane, etcdCluster, maintenance, unusedMaintenances } = owners;
  const found = [maintenance ?? controlPlane, etcdCluster].filter((owner) => owner !== undefined);
  if (found.length + unusedMaintenances.length === 0 || !passesWatchFilter(found, clients.watchFilter))
    return undefined;

  const restoreCopy = etcdOwnerOf(owners)?.metadata.annotations?.[ANNOTATION.restore];
  const { record: read, problem: recordProblem } = readRecord(stored, restoreCopy);
  const record = stored ? read : withClaimOnFirstMachine(read, etcdCluster);
  const given = etcdLayout(owners);
  const layout = given.scope === 'etcd' ? { ...given, access: lastAccess({ record, etcdCluster }) } : given;
  const managed = managedControlPlane(owners);
  const held = heldKubeadmControlPlane(owners);
  const machineOwner = held ? asControlPlane(held) : managed;
  const adopt = isAdopting({ record, etcdCluster }) ? etcdCluster?.spec.adopt : undefined;
  const purposes = layout.mode === 'stacked' && !etcdCluster ? [...CONTROL_PLANE_SECRETS, layout.caSecret] : undefined;
  // The forwarders' Secret comes before the Machines, so that a Machine that is not seen can't get an earlier list.
  const mayStartForwarder = wantsStableEndpoints({ etcdCluster, etcd: layout }) || hasStableSpec(owners);
  const earlySecret = etcdCluster && mayStartForwarder ? await readForwarderSecret(kube, key) : undefined;
  const [
    { machines, workerObjects, workerVersions, missingParts },
    { secrets, takenSecrets },
    etcdTemplate,
    controlPlaneTemplate,
  ] = await Promise.all([
    observeMachines(kube, owners),
    readSecrets(kube, key, { purposes, adopted: adopt?.authoritySecretRef.name }).then((all) =>
      withoutOthersSecrets(kube, key, cluster, all),
    ),
    etcdCluster && observeTemplate(kube, etcdCluster),
    machineOwner && observeTemplate(kube, machineOwner),
  ]);
  const dated = withBootExpiries(clients, withFirstCreationTimes(machines, record));
  const seen = { ...owners, record, etcd: layout, machines: maintenance ? withJoinedMachines(dated, record) : dated };
  const hasList = etcdCluster !== undefined && (needsMemberList(seen) || record.etcd.listDelivery !== undefined);
  const forwarderSecret = hasList && !mayStartForwarder ? await readForwarderSecret(kube, key) : earlySecret;
  const known = { ...seen, forwarders: hasList ? describeForwarderSecret(forwarderSecret, owners) : undefined };
  const observingWorkload = observeWorkload(clients, known, secrets);
  const [workload, membership, { backups, restores }, workingEtcd, workingControlPlane] = await Promise.all([
    observingWorkload,
    observeMembers(clients, known, secrets, observingWorkload),
    observeBackups(kube, known),
    observeWorkingSpec(kube, etcdCluster),
    observeWorkingSpec(kube, managed),
  ]);
  const { supplied, problems } = await observeSuppliedKeys(kube, known, secrets, readAt);
  const world: World = {
    ...known,
    recordMetadata: stored?.metadata,
    recordProblem,
    workerObjects,
    workerVersions,
    missingParts,
    secrets: describeSecrets(secrets, layout.caSecret),
    takenSecrets,
    adoptedCaProblem: adopt && problemWithAdoptedCa(secrets),
    suppliedKeyProblems: problems,
    templates: { etcd: etcdTemplate, controlPlane: controlPlaneTemplate },
    workingSpecs: { etcd: workingEtcd, controlPlane: workingControlPlane },
    earlierSpecs: await observeEarlierSpecs(kube, known),
    etcd: { ...layout, ...membership },
    workload,
    backups,
    restores,
  };
  const neededBackups = await neededBackupsAmong(kube, key.namespace, expiredBackups(world));
  const changeProgress = hasChangeLog(world) ? await clients.changeProgress?.(key) : undefined;
  const readMessages = messageReader(clients, world, secrets);
  const etcd = { ...world.etcd, ...(await observeMessages(clients, world, secrets, readAt, readMessages)) };
  const forwarders = world.forwarders && {
    ...(await observeListMessages({ ...world, etcd }, readMessages)),
    oldEtcd: await observeOldEtcd(world, (route) => dialMember(clients, world, secrets, route)),
  };
  const keyUsers = await observeKeyUsers(clients, world, secrets);
  const whole = await observeClientRenewal(clients, { ...world, etcd, neededBackups, changeProgress }, secrets);
  return { world: { ...whole, keyUsers, forwarders }, secrets, suppliedKeys: supplied, forwarderSecret, readAt };
}

/**
 * A stalled worker may still send the Machine that was to start etcd. So if the record has to be rebuilt, it begins with a
 * claim to give that machine up, which is settled before another is created or a CA is issued.
 */
function withClaimOnFirstMachine(record: ClusterRecord, etcdCluster: EtcdCluster | undefined): ClusterRecord {
  const machine = etcdCluster?.metadata.annotations?.[ANNOTATION.startingOn];
  if (!etcdCluster || !machine || machineNumber(machine) === 0) return record;
  const step = { step: 'abandon-machine', machine, template: etcdCluster.spec.machineTemplate.spec.infrastructureRef };
  return { ...record, nextMachine: machineNumber(machine) + 1, etcd: { ...record.etcd, pending: { step, at: 0 } } };
}
