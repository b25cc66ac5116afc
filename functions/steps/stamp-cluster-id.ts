import { ANNOTATION } from '../../lib/api/names.ts';
import { patchOwner, type StepDefinition } from './step.ts';

export const stampClusterId: StepDefinition<{ clusterId: string }> = {
  describe: ({ clusterId }) => `Note that etcd runs, with the cluster ID ${clusterId}`,
  async run({ clusterId }, context) {
    const annotations = { [ANNOTATION.etcdClusterId]: clusterId, [ANNOTATION.startingOn]: null };
    await patchOwner(context, { metadata: { annotations } });
  },
};
