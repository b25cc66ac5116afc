import { CLUSTER_ROLE_BINDINGS, KUBEADM_BINDINGS } from '../build/role-bindings.ts';
import { workloadOf, type StepDefinition } from './step.ts';

export const grantRole: StepDefinition<{ binding: string }> = {
  describe: ({ binding }) => `Create the ClusterRoleBinding ${binding}, which kubeadm expects`,
  async run({ binding }, context) {
    const draft = KUBEADM_BINDINGS.find(({ metadata }) => metadata.name === binding);
    if (draft) await workloadOf(context).create(CLUSTER_ROLE_BINDINGS, draft);
  },
};
