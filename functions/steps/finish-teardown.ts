import { FINALIZER } from '../../lib/api/names.ts';
import { emptyRecord } from '../../lib/api/record.ts';
import { hasReason } from '../../lib/kube/api.ts';
import { patchOwner, type StepDefinition } from './step.ts';

export const finishTeardown: StepDefinition<object> = {
  describe: () => 'Let it go: it has no machines left',
  async run(_, context) {
    const { world, scope, owner, record } = context;
    if (world.recordMetadata && world.recordProblem === undefined) {
      // Deleting an EtcdCluster is how a person asks for a new etcd. That the API has served stays true.
      await record
        .update((stored) => {
          if (scope === 'etcd') stored.etcd = emptyRecord().etcd;
          else stored.controlPlane = { timers: {}, initialized: stored.controlPlane.initialized };
        })
        .catch((error: unknown) => {
          // It goes with the Cluster, which may be gone by now.
          if (!hasReason(error, 'NotFound')) throw error;
        });
    }
    await patchOwner(context, { metadata: { finalizers: owner.metadata.finalizers?.filter((f) => f !== FINALIZER) } });
  },
};
