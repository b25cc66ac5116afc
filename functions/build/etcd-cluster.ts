import type { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import type { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';

/** The spec of the EtcdCluster that a ControlPlane describes itself, if it does. */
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
