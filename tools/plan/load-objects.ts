import { isDeepStrictEqual } from 'node:util';
import { coreDnsImage, kubeProxyImage } from '../../functions/kubeadm/addon-images.ts';
import { effectiveKubeadmSpec } from '../../functions/kubeadm/config.ts';
import type { Addon } from '../../functions/model/world.ts';
import { ADDONS, COREDNS_CONFIG } from '../../functions/observe/addons.ts';
import { KUBEADM_CONFIG } from '../../functions/observe/workload.ts';
import { KUBEADM_CONFIGS, UP_TO_DATE, type Machine } from '../../lib/api/cluster-api.ts';
import { withEndpoints } from '../../lib/api/control-plane.ts';
import { isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { TRUST_ANNOTATION } from '../../lib/api/rotation.ts';
import { findCondition, type AnyObject, type Condition, type KubeObject } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, CRDS } from '../../lib/kube/resources.ts';
import { addedCommandsIn, withAddedCommands } from '../../lib/kubeadm/added-commands.ts';
import { applyConfiguration } from '../../lib/kubeadm/cluster-configuration.ts';
import { toYaml } from '../../lib/kubeadm/format.ts';
import { create } from '../model/api-server.ts';
import { find, merged, store } from '../model/objects.ts';
import { providerIdOf, type State } from '../model/state.ts';
import type { Live } from './live.ts';

/** Loads the live objects into the model's API servers, and makes up those that were not read. */

// The model would mistake any other condition for one that it has set itself.
const isKept = ({ type, reason }: Condition): boolean =>
  [UP_TO_DATE, 'HealthCheckSucceeded', 'OwnerRemediated'].includes(type) || reason === 'WaitingForPreTerminateHook';

/** `next` is the control plane after the change. */
export function loadMachine(state: State, live: Live, machine: Machine, next?: AnyControlPlane): void {
  const { metadata, spec, status } = machine;
  const { name, namespace } = metadata;
  const endpoints = live.configured?.get(name);
  const shown = spec.providerID !== undefined || status?.addresses !== undefined;
  const patch = {
    metadata: {
      finalizers: ['machine.cluster.x-k8s.io'],
      // The model has other keys than those that the Machine names.
      annotations: { [ANNOTATION.etcdEndpoints]: endpoints?.join(), [TRUST_ANNOTATION]: null },
    },
    spec: { providerID: shown ? providerIdOf(name) : null },
    status: { conditions: status?.conditions?.filter(isKept) },
  };
  store(state, merged(machine, patch));

  const { apiGroup, kind } = spec.infrastructureRef;
  const annotations = { [ANNOTATION.clonedFromName]: kubeadmTemplateOf(live, machine, next) };
  const infrastructure = { namespace, name: spec.infrastructureRef.name, annotations };
  store(state, { apiVersion: `${apiGroup}/v1`, kind, metadata: infrastructure });

  const config = spec.bootstrap.configRef?.name;
  if (config === undefined || !live.controlPlane) return;
  const given = isKubeadm(live.controlPlane)
    ? withAddedCommands(
        {
          clusterConfiguration: { etcd: { external: { endpoints } } },
          files: live.controlPlane.spec.kubeadmConfigSpec?.files,
        },
        addedCommandsIn(live.controlPlane.spec.kubeadmConfigSpec),
      )
    : effectiveKubeadmSpec(live.controlPlane.spec);
  create(state, KUBEADM_CONFIGS, { metadata: { namespace, name: config }, spec: given });
}

/** The model's KubeadmControlPlane compares no kubeadm settings, so a change to them is shown as one of the template. */
function kubeadmTemplateOf({ controlPlane }: Live, machine: Machine, next = controlPlane): string {
  if (!controlPlane || !next) return '';
  const settings = ({ spec }: AnyControlPlane): unknown =>
    withAddedCommands(withEndpoints(spec, []).kubeadmConfigSpec, []);
  const outdated =
    findCondition(machine, UP_TO_DATE)?.status === 'False' ||
    !isDeepStrictEqual(settings(controlPlane), settings(next));
  return outdated ? '' : controlPlane.spec.machineTemplate.spec.infrastructureRef.name;
}

/** The template's content is left out, because only its provider understands that. */
export function loadTemplate(state: State, { apiVersion, kind, metadata }: KubeObject): void {
  const [group] = apiVersion.split('/');
  for (const served of [kind, kind.replace(/Template$/, '')]) {
    const name = `${served.toLowerCase()}s.${group}`;
    const labels = { 'cluster.x-k8s.io/v1beta2': 'v1' };
    if (!find(state, CRDS, name)) create(state, CRDS, { metadata: { name, labels } });
  }
  store<AnyObject>(state, { apiVersion: `${group}/v1`, kind, metadata, spec: { template: { spec: {} } } });
}

/** Sets up the workload cluster as Quorate would have left it for the stored spec. */
export function loadWorkload(state: State, { spec, status }: AnyControlPlane): void {
  const configuration = effectiveKubeadmSpec(spec).clusterConfiguration ?? {};
  const fields = applyConfiguration({ kind: 'ClusterConfiguration' }, { version: spec.version, configuration });
  create(state, CONFIG_MAPS, { metadata: KUBEADM_CONFIG, data: { ClusterConfiguration: toYaml(fields) } }, 'workload');
  const install = (name: Addon, image: string): unknown => {
    const template = { spec: { containers: [{ name, image }] } };
    return create(state, ADDONS[name], { metadata: { name }, spec: { template } }, 'workload');
  };
  const oldest = { ...spec, version: status?.version ?? spec.version };
  install('kube-proxy', kubeProxyImage('registry.k8s.io/kube-proxy', oldest));
  install('coredns', coreDnsImage('registry.k8s.io/coredns/coredns', spec));
  create(state, CONFIG_MAPS, { metadata: COREDNS_CONFIG, data: { Corefile: '' } }, 'workload');
}
