import { withEndpoints, etcdMode, type ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { KubeadmConfigSpec } from '../../lib/api/kubeadm-config.ts';
import { controlPlaneRevision } from '../../lib/api/revision.ts';
import { withAddedCommands } from '../../lib/kubeadm/added-commands.ts';
import { effectiveKubeadmSpec } from './config.ts';
import { withoutForwarder } from './forwarder.ts';

type Side = 'initConfiguration' | 'joinConfiguration';

/** Whether a machine with this version and KubeadmConfig is what the spec would make, apart from what Quorate adds. */
export function matchesKubeadmConfig(
  spec: ControlPlaneSpec,
  version: string | undefined,
  config: KubeadmConfigSpec = {},
): boolean {
  // This drops what the bootstrap provider adds, such as the token for the join.
  const known = KubeadmConfigSpec.safeParse(config).data;
  if (!known || version === undefined) return false;
  const unused: Side = config.joinConfiguration?.controlPlane ? 'initConfiguration' : 'joinConfiguration';
  const external = known.clusterConfiguration?.etcd?.external !== undefined;
  if (external === (etcdMode(spec) === 'stacked')) return false;
  return comparableHash({ ...spec, version, kubeadmConfigSpec: known }, unused) === comparableHash(spec, unused);
}

function comparableHash(given: ControlPlaneSpec, unused: Side): string {
  const spec = etcdMode(given) === 'stacked' ? given : withEndpoints(given, []);
  const { [unused]: _, ...kubeadm }: KubeadmConfigSpec = withAddedCommands(
    withoutForwarder(effectiveKubeadmSpec(spec)),
    [],
  );
  const { initConfiguration, joinConfiguration, clusterConfiguration }: KubeadmConfigSpec = kubeadm;
  // Cluster API has filled these in by itself, in one release or another.
  delete clusterConfiguration?.controlPlaneEndpoint;
  for (const node of [initConfiguration, joinConfiguration]) {
    if (node?.nodeRegistration?.imagePullPolicy === 'IfNotPresent') delete node.nodeRegistration.imagePullPolicy;
    delete node?.timeouts?.controlPlaneComponentHealthCheckSeconds;
  }
  return controlPlaneRevision({ ...spec, kubeadmConfigSpec: kubeadm });
}
