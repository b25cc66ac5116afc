import { isDeepStrictEqual } from 'node:util';
import { embeddedEtcdSpec } from '../../build/etcd-cluster.ts';
import { isStep, wait, type Verdict } from '../decision.ts';
import { paused } from '../shared/preliminaries.ts';
import type { ControlPlaneRoster } from './roster.ts';

/** One write may change both versions. Until the EtcdCluster has its part, nothing says that etcd is about to roll. */
export function etcdLags({ world, owner }: ControlPlaneRoster): boolean {
  const { controlPlane = owner, etcdCluster } = world.stored ?? world;
  const wanted = embeddedEtcdSpec(controlPlane.spec, world.key.name);
  return wanted !== undefined && !isDeepStrictEqual(wanted, etcdCluster?.spec);
}

export function createEtcd({ world, owner, initialized }: ControlPlaneRoster): Verdict {
  const name = owner.spec.etcdClusterRef?.name;
  // Once the API has served, a new etcd would be an empty one in the place of its data. That is for a person to ask.
  if (name === undefined || !owner.spec.etcdClusterTemplate || world.etcdCluster || initialized) return undefined;
  // In a move or a restore, the Machines may arrive before their EtcdCluster.
  if (world.machines.etcd.length > 0 || world.machines.controlPlane.length > 0) return undefined;
  return { step: 'apply-etcd-cluster', name };
}

/** Last of the steps, so that a refusal holds up no repair. Ahead of any wait, since the change may be etcd's cure. */
export function orUpdateEtcd(roster: ControlPlaneRoster, verdict: Verdict): Verdict {
  return isStep(verdict) ? verdict : (updateEtcd(roster) ?? verdict);
}

function updateEtcd(roster: ControlPlaneRoster): Verdict {
  const { etcdCluster } = roster.world;
  if (!etcdCluster || !etcdLags(roster)) return undefined;
  const { name } = etcdCluster.metadata;
  if (!paused({ ...roster, scope: 'etcd', owner: etcdCluster })) return { step: 'apply-etcd-cluster', name };
  return wait('WaitingForEtcd', `EtcdCluster ${name} is paused, so it does not follow spec.etcdClusterTemplate.`);
}
