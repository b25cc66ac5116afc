import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { etcdMode } from '../../lib/api/control-plane.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, recordName } from '../../lib/api/names.ts';
import { readRecord } from '../../lib/api/record.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { expired } from '../decide/care/retention.ts';
import type { Clients } from '../clients.ts';
import { isAdopting } from './adoption.ts';
import { neededAmong, observeBackups } from './backups.ts';
import { observeBlueprint, observeWorkingSpec } from './blueprint.ts';
import { withUnfinishedFounder } from './founder.ts';
import { observeMachines, withFirstCreationTimes } from './machines.ts';
import { observeExternalEtcd, observeStackedEtcd } from './membership.ts';
import { withoutNeighbours } from './neighbours.ts';
import { findControlPlane, findEtcdClusters } from './owners.ts';
import { adoptionFaultOf, describeSecrets, readSecrets, STACKED_PURPOSES, type Vault } from './secrets.ts';
import { observeWorkload } from './workload.ts';
import type { World } from './world.ts';

export interface Observation {
  world: World;
  /** For steps alone: no decision sees it. */
  vault: Vault;
  /** When the first read was sent. */
  readAt: number;
}

/** Reads one cluster, live. Gives `undefined` if Quorate has no object for it. */
export async function observe(clients: Clients, key: ClusterKey): Promise<Observation | undefined> {
  const { kube } = clients;
  const readAt = clients.now();
  // The order of these reads matters. The record comes first, so that a claim that succeeds against it proves that no
  // other claimed step ran while the rest was read. The ControlPlane comes before the EtcdCluster, which people write
  // first, so that a new Kubernetes version is never seen without the etcd change that went before it.
  const [stored, cluster] = await Promise.all([
    kube.get(CONFIG_MAPS, { namespace: key.namespace, name: recordName(key.name) }),
    kube.get(CLUSTERS, key),
  ]);
  const controlPlane = await findControlPlane(kube, key, cluster);
  const [etcdCluster, ...surplusEtcdClusters] = await findEtcdClusters(kube, key, controlPlane);
  if (!controlPlane && !etcdCluster) return undefined;

  const restoreCopy = etcdCluster?.metadata.annotations?.[ANNOTATION.restore];
  const { record: read, problem: recordProblem } = readRecord(stored, restoreCopy);
  const record = stored ? read : withUnfinishedFounder(read, etcdCluster);
  const owners = { key, cluster, controlPlane, etcdCluster };
  const adopt = isAdopting({ record, etcdCluster }) ? etcdCluster?.spec.adopt : undefined;
  const stacked = controlPlane !== undefined && etcdMode(controlPlane.spec) === 'stacked';
  const purposes = stacked && !etcdCluster ? STACKED_PURPOSES : undefined;
  const [{ machines, workers, missingParts }, { vault, takenSecrets }, etcdBlueprint, controlPlaneBlueprint] =
    await Promise.all([
      observeMachines(kube, owners),
      readSecrets(kube, key, { purposes, adopted: adopt?.authoritySecretRef.name }).then((read) =>
        withoutNeighbours(kube, key, cluster, read),
      ),
      etcdCluster && observeBlueprint(kube, etcdCluster, etcdCluster.spec.bootstrap),
      controlPlane && !isKubeadm(controlPlane)
        ? observeBlueprint(kube, controlPlane, controlPlane.spec.kubeadmConfigSpec)
        : undefined,
    ]);
  const known = { ...owners, record, machines: withFirstCreationTimes(machines, record) };
  const seen = observeWorkload(clients, known, vault);
  const [workload, membership, { backups, restores }, workingEtcd, workingControlPlane] = await Promise.all([
    seen,
    stacked
      ? seen.then((workload) => observeStackedEtcd(clients, { ...known, workload }, vault))
      : observeExternalEtcd(clients, known, vault),
    observeBackups(kube, known),
    observeWorkingSpec(kube, etcdCluster),
    observeWorkingSpec(kube, controlPlane),
  ]);
  const world: World = {
    ...known,
    surplusEtcdClusters,
    recordMetadata: stored?.metadata,
    recordProblem,
    workers,
    missingParts,
    secrets: describeSecrets(vault, stacked),
    takenSecrets,
    adoptionFault: adopt && adoptionFaultOf(vault),
    blueprints: { etcd: etcdBlueprint, controlPlane: controlPlaneBlueprint },
    workingSpecs: { etcd: workingEtcd, controlPlane: workingControlPlane },
    membership,
    workload,
    backups,
    restores,
  };
  const neededBackups = await neededAmong(kube, key.namespace, expired(world));
  return { world: { ...world, neededBackups }, vault, readAt };
}
