import { etcdMode, specEndpoints, type ControlPlane, type ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { isEndpoint } from '../../lib/etcd/endpoints.ts';
import { machineMetadataFaults, nameFaults, newFaults, type Fault } from './faults.ts';

const EXTERNAL = 'spec.kubeadmConfigSpec.clusterConfiguration.etcd.external';

export function validateControlPlane(written: ControlPlane, stored: ControlPlane | undefined): Fault[] {
  return [...newFaults(faultsOf, written, stored), ...(stored ? movedEtcdFaults(written.spec, stored) : [])];
}

function faultsOf(controlPlane: ControlPlane): Fault[] {
  const { spec } = controlPlane;
  const mode = etcdMode(spec);
  return [
    ...nameFaults(controlPlane),
    ...(mode === 'unmanaged' ? endpointFaults(spec) : []),
    ...(mode === 'stacked' ? stackedFaults(spec) : []),
    ...machineMetadataFaults(spec.machineTemplate.metadata),
  ];
}

function endpointFaults(spec: ControlPlaneSpec): Fault[] {
  const field = `${EXTERNAL}.endpoints`;
  const endpoints = specEndpoints(spec);
  if (endpoints.length === 0) {
    const advice =
      "is empty. List your etcd's client URLs, set spec.etcdClusterRef, or remove `external` for stacked etcd.";
    return [{ field, value: [], advice }];
  }
  return endpoints
    .filter((endpoint) => !isEndpoint(endpoint))
    .map((endpoint) => ({
      field,
      // A refusal reaches audit logs and the output of CI.
      value: endpoint.replace(/[^/]*@/s, '[redacted]@'),
      advice: 'is not a client URL. Give only a scheme, a host and a port, such as https://10.0.0.5:2379.',
    }));
}

function stackedFaults({ replicas = 1, rollout }: ControlPlaneSpec): Fault[] {
  const faults: Fault[] = [];
  if (replicas % 2 === 0) {
    const advice = `must be odd with stacked etcd. Use ${replicas - 1} or ${replicas + 1}.`;
    faults.push({ field: 'spec.replicas', value: replicas, advice });
  }
  if (rollout?.strategy?.rollingUpdate?.maxSurge === 0 && replicas < 3) {
    const advice = `removes a member first, which stacked etcd can't afford with replicas: ${replicas}. Use 1, or at least 3 replicas.`;
    faults.push({ field: 'spec.rollout.strategy.rollingUpdate.maxSurge', value: 0, advice });
  }
  return faults;
}

function movedEtcdFaults(spec: ControlPlaneSpec, stored: ControlPlane): Fault[] {
  if (!stored.status?.replicas || etcdOf(spec) === etcdOf(stored.spec)) return [];
  const advice =
    `would move a control plane that has machines from ${etcdOf(stored.spec)} to ${etcdOf(spec)}, ` +
    'and leave its data behind. Undo the change, or create a new cluster.';
  if (spec.etcdClusterRef || stored.spec.etcdClusterRef)
    return [{ field: 'spec.etcdClusterRef', value: spec.etcdClusterRef ?? null, advice }];
  return [{ field: EXTERNAL, value: etcdMode(spec) === 'stacked' ? null : 'set', advice }];
}

function etcdOf(spec: ControlPlaneSpec): string {
  if (spec.etcdClusterRef) return `the EtcdCluster ${spec.etcdClusterRef.name}`;
  return etcdMode(spec) === 'stacked' ? 'stacked etcd' : 'an etcd that Quorate does not manage';
}
