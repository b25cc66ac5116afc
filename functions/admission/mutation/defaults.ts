import { normalizeEtcd, type ControlPlane, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import type { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { kubernetesVersion } from '../../../lib/api/versions.ts';

/** A default must never change a revision hash, because writing it would then replace the machines. */

export function defaultControlPlane(given: ControlPlaneSpec): ControlPlaneSpec {
  const spec = normalizeEtcd(given);
  const strategy = spec.rollout?.strategy;
  const rollingUpdate = { maxSurge: 1, ...strategy?.rollingUpdate };
  return {
    ...spec,
    replicas: spec.replicas ?? 1,
    version: kubernetesVersion(spec.version),
    rollout: { ...spec.rollout, strategy: { type: 'RollingUpdate', ...strategy, rollingUpdate } },
  };
}

export function withEtcdReference(controlPlane: ControlPlane): ControlPlane {
  const { metadata, spec } = controlPlane;
  if (!spec.etcdClusterTemplate || spec.etcdClusterRef || !metadata.name) return controlPlane;
  return { ...controlPlane, spec: { ...spec, etcdClusterRef: { name: metadata.name } } };
}

export function defaultEtcdCluster(spec: EtcdClusterSpec): EtcdClusterSpec {
  return { ...spec, replicas: spec.replicas ?? 1 };
}
