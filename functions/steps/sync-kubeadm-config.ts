import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { kubeadmConfigDrift } from '../build/kubeadm-config.ts';
import { KUBEADM_CONFIG } from '../observe/workload.ts';
import { workloadOf, type StepDefinition } from './step.ts';

/** Claimed, because it changes the endpoints that the next machine boots with. */
export const syncKubeadmConfig: StepDefinition<object> = {
  claimed: true,
  describe: () => "Bring the workload's kubeadm-config up to date",
  async run(_, context) {
    const { workload, controlPlane } = context.world;
    if (!workload.reachable || !controlPlane) return;
    await workloadOf(context).patch(CONFIG_MAPS, KUBEADM_CONFIG, {
      metadata: { resourceVersion: workload.kubeadmConfig?.resourceVersion },
      data: kubeadmConfigDrift(context.world, controlPlane.spec),
    });
  },
};
