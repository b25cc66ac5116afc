import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { workloadOf, type StepDefinitions } from '../../effects/step.ts';
import { kubeadmConfigChanges } from '../../kubeadm/config.ts';
import { CLUSTER_ROLE_BINDINGS, KUBEADM_BINDINGS } from '../../kubeadm/role-bindings.ts';
import { ADDONS, readAddon } from '../../observe/addons.ts';
import { CLUSTER_INFO } from '../../observe/cluster-info.ts';
import { KUBEADM_CONFIG } from '../../observe/workload.ts';

export const workloadSteps = {
  // It is claimed because it changes the etcd endpoints that the next machine boots with.
  'sync-kubeadm-config': {
    claimed: true,
    describe: () => "Bring the workload's kubeadm-config up to date",
    async run(_, context) {
      const { workload, controlPlane } = context.world;
      if (!workload.reachable || !controlPlane) return;
      await workloadOf(context).patch(CONFIG_MAPS, KUBEADM_CONFIG, {
        metadata: { resourceVersion: workload.kubeadmConfig?.resourceVersion },
        data: kubeadmConfigChanges(context.world, controlPlane),
      });
    },
  },

  'update-cluster-info': {
    describe: () => "Put the new certificate of the cluster's CA into the workload's cluster-info",
    async run(_, context) {
      const { workload } = context.world;
      if (!workload.reachable || !workload.clusterInfoUpdate) return;
      const { resourceVersion, kubeconfig } = workload.clusterInfoUpdate;
      const patch = { metadata: { resourceVersion }, data: { kubeconfig } };
      await workloadOf(context).patch(CONFIG_MAPS, CLUSTER_INFO, patch);
    },
  },

  'grant-role': {
    describe: ({ binding }) => `Create the ClusterRoleBinding ${binding}, which kubeadm expects`,
    async run({ binding }, context) {
      const draft = KUBEADM_BINDINGS.find(({ metadata }) => metadata.name === binding);
      if (draft) await workloadOf(context).create(CLUSTER_ROLE_BINDINGS, draft);
    },
  },

  'update-addon': {
    describe: ({ addon, image }) => `Give ${addon} the image ${image}`,
    async run({ addon, image }, context) {
      const workload = workloadOf(context);
      const object = structuredClone(await readAddon(workload, addon));
      const container = object?.spec.template.spec.containers.find(({ name }) => name === addon);
      if (!object || !container) return;
      container.image = image;
      await workload.replace(ADDONS[addon], object);
    },
  },
} satisfies StepDefinitions;
