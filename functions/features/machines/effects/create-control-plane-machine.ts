import { BOOTSTRAP_GROUP, KUBEADM_CONFIGS } from '../../../../lib/api/cluster-api.ts';
import { specEndpoints, type ControlPlaneSpec } from '../../../../lib/api/control-plane.ts';
import type { KubeadmConfigSpec } from '../../../../lib/api/kubeadm-config.ts';
import { isKubeadm } from '../../../../lib/api/kubeadm-control-plane.ts';
import { kubernetesVersion } from '../../../../lib/api/versions.ts';
import { httpsUrl } from '../../../../lib/etcd/endpoints.ts';
import { prune } from '../../../../lib/kube/prune.ts';
import { renderKubeadmBootstrapData } from '../../../../lib/kubeadm/bootstrap-data.ts';
import type { StepContext, StepDefinition } from '../../../effects/step.ts';
import { effectiveKubeadmSpec } from '../../../kubeadm/config.ts';
import { runsMembers } from '../../../model/etcd.ts';
import type { StepArguments } from '../../../model/step.ts';
import { resolveSecrets } from '../../../observe/host-secrets.ts';
import { keyPairIn } from '../../../observe/secrets.ts';
import { storeBootstrapData } from './bootstrap-secret.ts';
import { partMetadata, type MachineParts, type MachinePlan } from './objects.ts';
import { createMachineObjects, ensurePart, planOf, reserveNumber } from './parts.ts';

const PURPOSE = {
  init: ', which starts the control plane',
  reinit: ', which restarts the control plane on the existing etcd',
  join: '',
};

export const createControlPlaneMachine: StepDefinition<StepArguments['create-control-plane-machine']> = {
  claimed: true,
  describe: ({ machine, start }) => `Create ${machine}${PURPOSE[start]}`,
  onClaim: reserveNumber,
  async run({ start, ...machine }, context) {
    const spec = context.owner.spec as ControlPlaneSpec;
    const plan = planOf(machine, context);
    const fromBackup = start === 'init' && context.world.etcdCluster?.spec.initialBackup !== undefined;
    const onExistingData = start === 'reinit' || fromBackup;
    // A KubeadmControlPlane tells by a Machine's KubeadmConfig whether it is outdated. The bootstrap provider renders
    // nothing for a Machine that names its bootstrap data already.
    const hasConfig = !onExistingData || isKubeadm(context.owner);
    await createMachineObjects(context, plan, {
      bootstrap: {
        ...(onExistingData && (await initOnExistingData(context, plan, spec))),
        ...(hasConfig && (await kubeadmConfig(context, plan, spec, start === 'join' ? 'join' : 'init'))),
      },
      version: kubernetesVersion(spec.version),
      isFirst: start !== 'join',
      etcdEndpoints: runsMembers(context) ? undefined : specEndpoints(spec),
      etcdClientExpiresAt: context.world.secrets['apiserver-etcd-client']?.expiresAt,
    });
  },
};

async function kubeadmConfig(
  context: StepContext,
  plan: MachinePlan,
  spec: ControlPlaneSpec,
  start: 'init' | 'join',
): Promise<MachineParts['bootstrap']> {
  const { initConfiguration, joinConfiguration, ...shared } = effectiveKubeadmSpec(spec);
  const own =
    start === 'init' ? { initConfiguration } : { joinConfiguration: { controlPlane: {}, ...joinConfiguration } };
  const draft = prune({ metadata: partMetadata(plan), spec: { ...shared, ...own } }, ['taints', 'controlPlane']);
  await ensurePart(context, KUBEADM_CONFIGS, draft);
  return { configRef: { apiGroup: BOOTSTRAP_GROUP, kind: KUBEADM_CONFIGS.kind, name: plan.machine } };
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
 * Quorate renders this bootstrap data itself. The bootstrap provider's `kubeadm init` would overwrite what etcd holds, and
 * for a Cluster that has been initialised it renders only joins, which need an API server.
 */
async function initOnExistingData(
  context: StepContext,
  plan: MachinePlan,
  spec: ControlPlaneSpec,
): Promise<MachineParts['bootstrap']> {
  const { clients, world, secrets } = context;
  const { controlPlaneEndpoint: { host = '', port = 0 } = {}, clusterNetwork } = world.cluster?.spec ?? {};
  const start = { kind: 'init', onExistingData: true } as const;
  const kubeadm = tolerateDeadMembers(effectiveKubeadmSpec(spec));
  const data = renderKubeadmBootstrapData({
    spec: await resolveSecrets(clients.kube, world.key.namespace, kubeadm, spec.version),
    version: kubernetesVersion(spec.version),
    cluster: {
      name: world.key.name,
      endpoint: `${new URL(httpsUrl(host, port)).hostname}:${port}`,
      network: clusterNetwork,
    },
    certificates: {
      ca: keyPairIn(secrets.ca),
      proxy: keyPairIn(secrets.proxy),
      serviceAccount: keyPairIn(secrets.sa),
      etcdCaCert: keyPairIn(secrets.etcd).cert,
      etcdClient: keyPairIn(secrets['apiserver-etcd-client']),
    },
    start,
  });
  return storeBootstrapData(context, plan, data);
}
