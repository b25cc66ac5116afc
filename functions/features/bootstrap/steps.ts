import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { FINALIZER, LABEL } from '../../../lib/api/names.ts';
import { inheritedWatchFilter } from '../../../lib/api/watch-filter.ts';
import { ownerReference, withOwner } from '../../../lib/kube/objects.ts';
import { patchOwner, type StepDefinitions } from '../../effects/step.ts';
import { embeddedEtcdSpec } from '../../model/embedded-etcd.ts';

export const bootstrapSteps = {
  adopt: {
    describe: () => "Add Quorate's finalizer, and link this object to its Cluster",
    run(_, context) {
      const { owner, scope, world } = context;
      const metadata = {
        finalizers: [...new Set([...(owner.metadata.finalizers ?? []), FINALIZER])],
        labels: { [LABEL.clusterName]: world.key.name },
        ownerReferences: scope === 'etcd' && world.cluster ? withOwner(owner, world.cluster) : undefined,
      };
      return patchOwner(context, { metadata });
    },
  },

  'apply-etcd-cluster': {
    describe: ({ name }) => `Make the EtcdCluster ${name} match spec.etcdClusterTemplate`,
    async run({ name }, { clients, world, owner }) {
      const { key, cluster, etcdCluster } = world;
      const spec = embeddedEtcdSpec(((world.stored?.controlPlane ?? owner) as ControlPlane).spec, key.name);
      if (!spec || !cluster) return;
      if (etcdCluster) {
        await clients.kube.replace(ETCD_CLUSTERS, { ...etcdCluster, spec });
        return;
      }
      const taken = await clients.kube.get(ETCD_CLUSTERS, { ...key, name });
      if (taken && taken.spec.clusterName !== key.name) {
        throw new Error(
          `that name is taken by the etcd of Cluster ${taken.spec.clusterName}. Give another in spec.etcdClusterRef`,
        );
      }
      // The Cluster owns it, so that the data outlives the ControlPlane.
      const metadata = {
        name,
        namespace: key.namespace,
        labels: { ...inheritedWatchFilter(owner), [LABEL.clusterName]: key.name },
        ownerReferences: [ownerReference(cluster)],
      };
      await clients.kube.create(ETCD_CLUSTERS, { metadata, spec });
    },
  },
} satisfies StepDefinitions;
