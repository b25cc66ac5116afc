import { isDeepStrictEqual } from 'node:util';
import type { ControlPlane, ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import type { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import type { PoolContext } from './pool.ts';
import { managedControlPlane } from './world.ts';

/** The spec of the EtcdCluster that a ControlPlane's `spec.etcdClusterTemplate` describes. */
export function embeddedEtcdSpec(spec: ControlPlaneSpec, clusterName: string): EtcdClusterSpec | undefined {
  if (!spec.etcdClusterTemplate) return undefined;
  const { replicas = 1, machineTemplate, ...rest } = spec.etcdClusterTemplate.spec;
  const { infrastructureRef } = spec.machineTemplate.spec;
  return {
    ...rest,
    clusterName,
    replicas,
    machineTemplate: { ...machineTemplate, spec: { infrastructureRef, ...machineTemplate?.spec } },
  };
}

/** One write to a ControlPlane may change both versions. Until the EtcdCluster has its part, nothing says that etcd will roll. */
export function isEtcdClusterBehind({ world, owner }: PoolContext<ControlPlane>): boolean {
  const stored = world.stored ?? world;
  const wanted = embeddedEtcdSpec((managedControlPlane(stored) ?? owner).spec, world.key.name);
  return wanted !== undefined && !isDeepStrictEqual(wanted, stored.etcdCluster?.spec);
}
