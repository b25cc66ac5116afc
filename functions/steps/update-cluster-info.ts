import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { CLUSTER_INFO } from '../observe/cluster-info.ts';
import { workloadOf, type StepDefinition } from './step.ts';

export const updateClusterInfo: StepDefinition<object> = {
  describe: () => "Put the new certificate of the cluster's CA into the workload's cluster-info",
  async run(_, context) {
    const { workload } = context.world;
    if (!workload.reachable || !workload.clusterInfoUpdate) return;
    const { resourceVersion, kubeconfig } = workload.clusterInfoUpdate;
    await workloadOf(context).patch(CONFIG_MAPS, CLUSTER_INFO, { metadata: { resourceVersion }, data: { kubeconfig } });
  },
};
