import { isDeepStrictEqual } from 'node:util';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { asControlPlane, isKubeadm, KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { recordName } from '../../lib/api/names.ts';
import { KubeError, type KubeApi } from '../../lib/kube/api.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, type Resource } from '../../lib/kube/resources.ts';
import { prune } from '../../lib/kube/prune.ts';
import { isEtcdCluster } from '../build/machine-metadata.ts';
import { isStep, WAIT_REASONS, type Verdict } from '../decide/decision.ts';
import type { Case, Owner } from '../decide/shared/roster.ts';
import type { World } from '../observe/world.ts';
import { flag, progressOf, settled, STEP_FAILED, toConditions, type Finding } from './conditions.ts';
import { isNews } from './news.ts';
import { controlPlaneStatus, etcdStatus, kubeadmConditions } from './status.ts';

/** Writes the status if it differs, and gives the object as it then is. A changed object is a conflict. */
export async function report(kube: KubeApi, subject: Case, verdict: Verdict, failure?: string): Promise<Owner> {
  const { world, owner } = subject;
  const finding = settled(owner, verdict, failure);
  const passing = failure === undefined && isPassing(subject, verdict);
  if (!isEtcdCluster(owner)) {
    if (isKubeadm(owner)) return reportOnKubeadm(kube, { ...subject, owner }, finding);
    return writeStatus(kube, CONTROL_PLANES, owner, controlPlaneStatus({ ...subject, owner }, finding), passing);
  }
  const status = etcdStatus({ ...subject, owner }, finding);
  if (String(status.endpoints) !== String(owner.status?.endpoints ?? [])) await requireCurrentRecord(kube, world);
  return writeStatus(kube, ETCD_CLUSTERS, owner, status, passing);
}

// These ask something of a person, and must go as soon as they no longer hold.
const MISLEADING: string[] = [
  STEP_FAILED,
  ...WAIT_REASONS.filter((reason) => !/^Machine(Booting|Joining|Deleting)$|^WaitingFor/.test(reason)),
];

/** A step is over in a moment, and leaves an Event. So its name is not worth a write, unless it is being put off. */
function isPassing({ world, scope, owner }: Case, verdict: Verdict): boolean {
  const shown = findCondition(owner, progressOf(owner));
  const unsettled = shown?.status === 'False' && shown.observedGeneration === owner.metadata.generation;
  return isStep(verdict) && unsettled && !MISLEADING.includes(shown.reason) && !world.record[scope].refused;
}

async function reportOnKubeadm(kube: KubeApi, subject: Case<ControlPlane>, finding: Finding): Promise<ControlPlane> {
  const { metadata, status } = subject.owner;
  const conditions = kubeadmConditions(subject, finding);
  if (isDeepStrictEqual(conditions, status?.conditions)) return subject.owner;
  const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status: { conditions } };
  return asControlPlane(await kube.patch(KUBEADM_CONTROL_PLANES, metadata, patch, 'status')) ?? subject.owner;
}

/** The record is read before the EtcdCluster, so a slow worker may hold older endpoints than status shows already. */
async function requireCurrentRecord(kube: KubeApi, { key, recordMetadata }: World): Promise<void> {
  const latest = await kube.getMetadata(CONFIG_MAPS, { ...key, name: recordName(key.name) });
  if (latest?.resourceVersion === recordMetadata?.resourceVersion) return;
  throw new KubeError(409, 'Conflict', 'the record has changed since it was read');
}

export async function reportSurplus(kube: KubeApi, world: World, now: number): Promise<void> {
  const message = `Cluster ${world.key.name} has the EtcdCluster ${world.etcdCluster?.metadata.name} already.`;
  const findings = [flag('Available', false), settled(world.etcdCluster as Owner, { wait: 'Unused', message })];
  for (const surplus of world.surplusEtcdClusters) {
    const status = {
      observedGeneration: surplus.metadata.generation,
      conditions: toConditions(surplus, findings, now),
    };
    await writeStatus(kube, ETCD_CLUSTERS, surplus, status);
  }
}

async function writeStatus<T extends Owner>(
  kube: KubeApi,
  kind: Resource<T>,
  owner: T,
  next: T['status'],
  passing = false,
): Promise<T> {
  return isNews(next, owner.status, passing ? progressOf(owner) : undefined)
    ? kube.replace(kind, { ...owner, status: prune(next) }, 'status')
    : owner;
}
