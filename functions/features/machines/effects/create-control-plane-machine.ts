import { BOOTSTRAP_GROUP, KUBEADM_CONFIGS } from '../../../../lib/api/cluster-api.ts';
import { specEndpoints, type ControlPlaneSpec } from '../../../../lib/api/control-plane.ts';
import type { KubeadmConfigSpec } from '../../../../lib/api/kubeadm-config.ts';
import { isKubeadm } from '../../../../lib/api/kubeadm-control-plane.ts';
import { forwarderSecretName } from '../../../../lib/api/names.ts';
import { kubernetesVersion } from '../../../../lib/api/versions.ts';
import { prune } from '../../../../lib/kube/prune.ts';
import { withAddedCommands } from '../../../../lib/kubeadm/added-commands.ts';
import { forCaBundle } from '../../../../lib/kubeadm/ca-bundle.ts';
import type { StepContext, StepDefinition } from '../../../effects/step.ts';
import { effectiveKubeadmSpec } from '../../../kubeadm/config.ts';
import { withForwarderIfNeeded } from '../../../kubeadm/forwarder.ts';
import { machineCommands } from '../../../kubeadm/machine-commands.ts';
import { runsMembers } from '../../../model/etcd.ts';
import type { StepArguments } from '../../../model/step.ts';
import { keyPairIn } from '../../../observe/secrets.ts';
import { initOnExistingData } from './init-on-existing-data.ts';
import { partMetadata, type MachineParts, type MachinePlan } from './objects.ts';
import { createMachineObjects, ensurePart, planOf, reserveNumber } from './parts.ts';

const PURPOSE = {
  init: ', which starts the control plane',
  reinit: ', which restarts the control plane on the existing etcd',
  join: '',
};

export const createControlPlaneMachine: StepDefinition<StepArguments['create-control-plane-machine']> = {
  claimed: true,
  describe: ({ machine, start, seed }) =>
    seed?.isTrial
      ? `Create ${machine}, which restores ${seed.backup} and then waits for the old machines to go`
      : `Create ${machine}${seed ? `, which starts etcd and the control plane from ${seed.backup}` : PURPOSE[start]}`,
  onClaim: reserveNumber,
  async run({ start, seed, ...machine }, context) {
    const spec = context.owner.spec as ControlPlaneSpec;
    const side = start === 'join' ? 'join' : 'init';
    const kubeadm = kubeadmSpecOf(context, side);
    const plan = planOf(machine, context);
    const fromBackup = seed !== undefined || (start === 'init' && context.world.etcd.initialBackup !== undefined);
    const onExistingData = start === 'reinit' || fromBackup;
    // A KubeadmControlPlane tells by a Machine's KubeadmConfig whether it is outdated. The bootstrap provider renders
    // nothing for a Machine that names its bootstrap data already.
    const hasConfig = !onExistingData || isKubeadm(context.owner);
    await createMachineObjects(context, plan, {
      bootstrap: {
        ...(onExistingData && (await initOnExistingData(context, plan, { version: spec.version, kubeadm }, seed))),
        ...(hasConfig && (await kubeadmConfig(context, plan, kubeadm, side))),
      },
      version: kubernetesVersion(spec.version),
      isFirst: start !== 'join',
      trialOf: seed?.isTrial && seed.backup,
      etcdEndpoints: runsMembers(context) ? undefined : specEndpoints(spec),
      etcdClientExpiresAt: context.world.secrets['apiserver-etcd-client']?.expiresAt,
    });
  },
};

/** A KubeadmControlPlane has Quorate's commands in its spec, and would replace a machine that has others. */
function kubeadmSpecOf({ owner, world, secrets }: StepContext, start: 'init' | 'join'): KubeadmConfigSpec {
  const kubeadm = effectiveKubeadmSpec(owner.spec as ControlPlaneSpec);
  if (isKubeadm(owner)) return kubeadm;
  const own = withAddedCommands(kubeadm, machineCommands(world));
  const whole = world.etcd.mode === 'managed' ? withForwarderIfNeeded(own, forwarderSecretName(world.key.name)) : own;
  return forCaBundle(whole, keyPairIn(secrets.ca).cert, start);
}

async function kubeadmConfig(
  context: StepContext,
  plan: MachinePlan,
  kubeadm: KubeadmConfigSpec,
  start: 'init' | 'join',
): Promise<MachineParts['bootstrap']> {
  const { initConfiguration, joinConfiguration, ...shared } = kubeadm;
  const own =
    start === 'init' ? { initConfiguration } : { joinConfiguration: { controlPlane: {}, ...joinConfiguration } };
  const draft = prune({ metadata: partMetadata(plan), spec: { ...shared, ...own } }, ['taints', 'controlPlane']);
  await ensurePart(context, KUBEADM_CONFIGS, draft);
  return { configRef: { apiGroup: BOOTSTRAP_GROUP, kind: KUBEADM_CONFIGS.kind, name: plan.machine } };
}
