import { BOOTSTRAP_GROUP, KUBEADM_CONFIGS } from '../../lib/api/cluster-api.ts';
import { etcdMode, specEndpoints, type ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import type { KubeadmConfigSpec } from '../../lib/api/kubeadm-config.ts';
import { kubernetesVersion } from '../../lib/api/versions.ts';
import { httpsUrl } from '../../lib/etcd/endpoints.ts';
import { renderKubeadmCloudConfig } from '../../lib/kubeadm/bootstrap-data.ts';
import { prune } from '../../lib/kube/prune.ts';
import { resolveSecrets } from '../build/host-secrets.ts';
import { effectiveKubeadmSpec } from '../build/kubeadm-config.ts';
import { partMetadata, type MachineOrder, type MachineParts, type NewMachine } from '../build/machine.ts';
import { keyPairIn } from '../observe/secrets.ts';
import { assemble, ensurePart, orderFor, reserveNumber, storeBootstrapData } from './assembly.ts';
import type { StepContext, StepDefinition } from './step.ts';

const PURPOSE = {
  init: ', which starts the control plane',
  reinit: ', which restarts the control plane on the existing etcd',
  join: '',
};

export const createControlPlaneMachine: StepDefinition<NewMachine & { start: keyof typeof PURPOSE }> = {
  claimed: true,
  describe: ({ machine, start }) => `Create ${machine}${PURPOSE[start]}`,
  onClaim: reserveNumber,
  async run({ start, ...plan }, context) {
    const spec = context.owner.spec as ControlPlaneSpec;
    const order = orderFor(plan, context);
    const fromBackup = start === 'init' && context.world.etcdCluster?.spec.initialBackup !== undefined;
    const onExistingData = start === 'reinit' || fromBackup;
    await assemble(context, order, {
      bootstrap: await (onExistingData ? ownInitData(context, order, spec) : config(context, order, spec, start)),
      version: kubernetesVersion(spec.version),
      founder: start !== 'join',
      etcdEndpoints: etcdMode(spec) === 'stacked' ? undefined : specEndpoints(spec),
      etcdClientExpiresAt: context.world.secrets['apiserver-etcd-client']?.expiresAt,
    });
  },
};

async function config(
  context: StepContext,
  order: MachineOrder,
  spec: ControlPlaneSpec,
  start: 'init' | 'join',
): Promise<MachineParts['bootstrap']> {
  const { initConfiguration, joinConfiguration, ...shared } = effectiveKubeadmSpec(spec);
  const own =
    start === 'init' ? { initConfiguration } : { joinConfiguration: { controlPlane: {}, ...joinConfiguration } };
  const draft = prune({ metadata: partMetadata(order), spec: { ...shared, ...own } }, ['taints', 'controlPlane']);
  await ensurePart(context, KUBEADM_CONFIGS, draft);
  return { configRef: { apiGroup: BOOTSTRAP_GROUP, kind: KUBEADM_CONFIGS.kind, name: order.machine } };
}

/** `kubeadm init` asks every endpoint for its version, and fails if one is down although quorum holds. */
function tolerateDeadMembers(spec: KubeadmConfigSpec): KubeadmConfigSpec {
  const given = spec.initConfiguration?.nodeRegistration;
  const checks = given?.ignorePreflightErrors ?? [];
  // kubeadm refuses `all` beside any other.
  if (checks.some((check) => /^(all|ExternalEtcdVersion)$/i.test(check))) return spec;
  const nodeRegistration = { ...given, ignorePreflightErrors: [...checks, 'ExternalEtcdVersion'] };
  return { ...spec, initConfiguration: { ...spec.initConfiguration, nodeRegistration } };
}

/**
 * The bootstrap provider's `kubeadm init` would overwrite what etcd holds. And for a Cluster that has been initialised it
 * renders only joins, which need an API server.
 */
async function ownInitData(
  context: StepContext,
  order: MachineOrder,
  spec: ControlPlaneSpec,
): Promise<MachineParts['bootstrap']> {
  const { clients, world, vault } = context;
  const { controlPlaneEndpoint: { host = '', port = 0 } = {}, clusterNetwork } = world.cluster?.spec ?? {};
  const start = { kind: 'init', onExistingData: true } as const;
  const cloudConfig = renderKubeadmCloudConfig({
    spec: await resolveSecrets(clients.kube, world.key.namespace, tolerateDeadMembers(effectiveKubeadmSpec(spec))),
    version: kubernetesVersion(spec.version),
    cluster: {
      name: world.key.name,
      endpoint: `${new URL(httpsUrl(host, port)).hostname}:${port}`,
      network: clusterNetwork,
    },
    certificates: {
      ca: keyPairIn(vault.ca),
      proxy: keyPairIn(vault.proxy),
      serviceAccount: keyPairIn(vault.sa),
      etcdCaCert: keyPairIn(vault.etcd).cert,
      etcdClient: keyPairIn(vault['apiserver-etcd-client']),
    },
    start,
  });
  return storeBootstrapData(context, order, cloudConfig);
}
