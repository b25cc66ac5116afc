import { isDeepStrictEqual } from 'node:util';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import { prune } from '../../lib/prune.ts';
import { isEtcdCluster } from '../build/machine-metadata.ts';
import type { Verdict } from '../decide/decision.ts';
import type { Case, Owner } from '../decide/shared/roster.ts';
import type { World } from '../observe/world.ts';
import { resourceOf } from '../steps/step.ts';
import { flag, settled, toConditions } from './conditions.ts';
import { controlPlaneStatus, etcdStatus } from './status.ts';

/** Writes the status if it differs, and gives the object as it then is. A changed object is a conflict. */
export function report(kube: KubeApi, subject: Case, verdict: Verdict, failure?: string): Promise<Owner> {
  const { owner } = subject;
  const finding = settled(owner, verdict, failure);
  const status = isEtcdCluster(owner)
    ? etcdStatus(subject as Case<EtcdCluster>, finding)
    : controlPlaneStatus(subject as Case<ControlPlane>, finding);
  return writeStatus(kube, resourceOf(subject.scope), owner, status);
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

async function writeStatus<T extends Owner>(kube: KubeApi, kind: Resource<T>, owner: T, next: T['status']): Promise<T> {
  const status = prune(next);
  return isDeepStrictEqual(status, owner.status) ? owner : kube.replace(kind, { ...owner, status }, 'status');
}
