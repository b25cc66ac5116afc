import type { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { LABEL } from '../../lib/api/names.ts';
import { ownerReference } from '../../lib/kube/objects.ts';
import { embeddedEtcdSpec } from '../build/etcd-cluster.ts';
import type { StepDefinition } from './step.ts';

export const applyEtcdCluster: StepDefinition<{ name: string }> = {
  describe: ({ name }) => `Make the EtcdCluster ${name} match spec.etcdClusterTemplate`,
  async run({ name }, { clients, world, owner }) {
    const { key, cluster, etcdCluster } = world;
    const spec = embeddedEtcdSpec((world.stored?.controlPlane ?? owner).spec as ControlPlaneSpec, key.name);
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
    // It is the Cluster's, so that the data outlives the ControlPlane.
    const metadata = {
      name,
      namespace: key.namespace,
      labels: { [LABEL.clusterName]: key.name },
      ownerReferences: [ownerReference(cluster)],
    };
    await clients.kube.create(ETCD_CLUSTERS, { metadata, spec });
  },
};
