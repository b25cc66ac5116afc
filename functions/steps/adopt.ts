import { FINALIZER, LABEL } from '../../lib/api/names.ts';
import { withOwner } from '../../lib/kube/objects.ts';
import { patchOwner, type StepDefinition } from './step.ts';

export const adopt: StepDefinition<object> = {
  describe: () => 'Tie it to its Cluster',
  async run(_, context) {
    const { owner, scope, world } = context;
    const metadata = {
      finalizers: [...new Set([...(owner.metadata.finalizers ?? []), FINALIZER])],
      labels: { [LABEL.clusterName]: world.key.name },
      ownerReferences: scope === 'etcd' && world.cluster ? withOwner(owner, world.cluster) : undefined,
    };
    await patchOwner(context, { metadata });
  },
};
