import { hash } from 'node:crypto';
import semver from 'semver';
import { etcdMode, specEndpoints, withEndpoints, type ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import type { KubeadmConfigSpec } from '../../lib/api/kubeadm-config.ts';
import { etcdEndpointsOf, isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { memoizeBy, memoizeByIdentity } from '../../lib/cache/memoize.ts';
import {
  reconcileClusterConfiguration,
  reconcileEtcdEndpoints,
  type WantedConfiguration,
} from '../../lib/kubeadm/cluster-configuration.ts';
import { reconcileClusterStatus } from '../../lib/kubeadm/cluster-status.ts';
import { isStandingIn } from '../model/stand-in.ts';
import type { World } from '../model/world.ts';

const API_PORT = 6443;

/** The spec with the defaults that depend on its version. They stay out of the object, and so out of the revision. */
export function effectiveKubeadmSpec(given: ControlPlaneSpec): KubeadmConfigSpec {
  const spec = etcdMode(given) === 'stacked' ? given : withEndpoints(given, specEndpoints(given));
  const kubeadm = structuredClone(spec.kubeadmConfigSpec ?? {});
  // Without this gate a new kubelet may talk to an older API server, which the skew policy forbids.
  if (semver.satisfies(semver.coerce(spec.version) ?? spec.version, '>=1.31.0 <1.36.0')) {
    const configuration = (kubeadm.clusterConfiguration ??= {});
    configuration.featureGates = { ControlPlaneKubeletLocalMode: true, ...configuration.featureGates };
  }
  return kubeadm;
}

export function apiServerPort({ controlPlane, cluster }: Pick<World, 'controlPlane' | 'cluster'>): number {
  const { initConfiguration, joinConfiguration } = controlPlane?.spec.kubeadmConfigSpec ?? {};
  const endpoint = joinConfiguration?.controlPlane?.localAPIEndpoint ?? initConfiguration?.localAPIEndpoint;
  return endpoint?.bindPort ?? cluster?.spec?.clusterNetwork?.apiServerPort ?? API_PORT;
}

function wantedBy(spec: ControlPlaneSpec): WantedConfiguration {
  return { version: spec.version, configuration: effectiveKubeadmSpec(spec).clusterConfiguration ?? {} };
}

const digestOf = memoizeByIdentity((value: object) => hash('sha256', JSON.stringify(value), 'base64'));

// Several rules ask for this in every reconcile, and parsing YAML is slow.
const reconcileOnce = memoizeBy(
  (data: Record<string, string>, spec: ControlPlaneSpec) => digestOf(data) + digestOf(spec),
  (data, spec) => reconcileClusterConfiguration(data['ClusterConfiguration'] ?? '', wantedBy(spec)),
);
const reconcileEndpointsOnce = memoizeBy(
  (data: Record<string, string>, endpoints: string[]) => digestOf(data) + endpoints.join(),
  (data, endpoints) => reconcileEtcdEndpoints(data['ClusterConfiguration'] ?? '', endpoints),
);

/** The keys of the workload's `kubeadm-config` that have to change, with their new text. Throws if it is unusable. */
export function kubeadmConfigChanges(world: World, owner: AnyControlPlane): Record<string, string> {
  const { workload, machines } = world;
  if (!workload.reachable || !workload.kubeadmConfig) throw new Error('kube-system/kubeadm-config does not exist');
  const { ClusterStatus: status } = workload.kubeadmConfig.data;
  if (isKubeadm(owner) && !isStandingIn(world)) {
    // Its own controller sees to the rest, though only in a rollout, and so not for what a backup has brought back.
    const text = reconcileEndpointsOnce(workload.kubeadmConfig.data, etcdEndpointsOf(owner));
    return text === undefined ? {} : { ClusterConfiguration: text };
  }
  const active = machines.controlPlane.filter((machine) => !machine.deleting);
  const servers = active.flatMap(({ nodeName: name, addresses: [address] }) =>
    name === undefined || address === undefined ? [] : { name, address, port: apiServerPort(world) },
  );
  const changes = {
    ClusterConfiguration: reconcileOnce(workload.kubeadmConfig.data, owner.spec),
    // A joining machine may have added itself under a name that is not known yet.
    ClusterStatus:
      status === undefined ? undefined : reconcileClusterStatus(status, servers, servers.length < active.length),
  };
  return Object.fromEntries(
    Object.entries(changes).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
}
