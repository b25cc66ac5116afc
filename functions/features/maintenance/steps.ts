import { DEFRAGMENTATION_HOLD, ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { ANNOTATION, FINALIZER, LABEL } from '../../../lib/api/names.ts';
import { withOwner } from '../../../lib/kube/objects.ts';
import { annotateOwner, type StepDefinitions } from '../../effects/step.ts';
import { deleteRecord, removeFinalizer } from './effects/removal.ts';

export const maintenanceSteps = {
  'start-maintenance': {
    describe: () => "Add Quorate's finalizer, and link this object to its Cluster",
    async run(_, { clients, world: { maintenance, cluster, key } }) {
      if (!maintenance || !cluster) return;
      const { resourceVersion, finalizers = [] } = maintenance.metadata;
      const metadata = {
        resourceVersion,
        finalizers: [...new Set([...finalizers, FINALIZER])],
        labels: { [LABEL.clusterName]: key.name },
        ownerReferences: withOwner(maintenance, cluster),
      };
      await clients.kube.patch(ETCD_MAINTENANCES, maintenance.metadata, { metadata });
    },
  },

  'end-maintenance': {
    quiet: true,
    describe: () => "Delete the cluster's record, and remove Quorate's finalizer",
    async run(_, { clients, world }) {
      if (!world.maintenance) return;
      await deleteRecord(clients.kube, world);
      await removeFinalizer(clients.kube, world.maintenance);
    },
  },

  // A defragmentation starts with a write to the record. So do these claims, and of two workers that disagree only one wins.
  'hold-for-defragmentation': {
    claimed: true,
    describe: () => 'Pause the KubeadmControlPlane, so that it changes no machine while etcd is being defragmented',
    run: (_, context) => annotateOwner(context, { [ANNOTATION.paused]: DEFRAGMENTATION_HOLD }),
  },

  'end-defragmentation-hold': {
    claimed: true,
    describe: () => 'Unpause the KubeadmControlPlane: no member is being defragmented',
    run: (_, context) => annotateOwner(context, { [ANNOTATION.paused]: null }),
  },
} satisfies StepDefinitions;
