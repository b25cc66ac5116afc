import { GROUP } from '../../lib/api/names.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { KUBEADM_CONFIG } from '../observe/workload.ts';
import { workloadOf, type StepContext, type StepDefinition } from './step.ts';

export const releaseClaim: StepDefinition<{ claimed: string }> = {
  quiet: true,
  describe: ({ claimed }) => `Release the claim on ${claimed}, which is done or no longer wanted`,
  async run({ claimed }, context) {
    if (claimed === 'sync-kubeadm-config') await outdateKubeadmConfig(context);
    await context.record.release(context.scope);
  },
};

/** A new resource version turns the claimant's late write into a conflict. A joiner would keep its settings for life. */
async function outdateKubeadmConfig(context: StepContext): Promise<void> {
  const { workload } = context.world;
  if (!workload.reachable || !workload.kubeadmConfig) return;
  const annotations = { [`${GROUP}/fenced-version`]: workload.kubeadmConfig.resourceVersion };
  await workloadOf(context).patch(CONFIG_MAPS, KUBEADM_CONFIG, { metadata: { annotations } });
}
