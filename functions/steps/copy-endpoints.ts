import { specEndpoints, withEndpoints, type ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { sameEndpoints } from '../../lib/etcd/endpoints.ts';
import { patchOwner, type StepDefinition } from './step.ts';

export const copyEndpoints: StepDefinition<{ endpoints: string[] }> = {
  claimed: true,
  describe: ({ endpoints }) => `Take the etcd endpoints ${endpoints.join(', ')}`,
  async run({ endpoints }, context) {
    const wanted = withEndpoints(
      (context.world.stored?.controlPlane ?? context.owner).spec as ControlPlaneSpec,
      endpoints,
    );
    const etcd = wanted.kubeadmConfigSpec?.clusterConfiguration?.etcd;
    const stored = await patchOwner(context, { spec: { kubeadmConfigSpec: { clusterConfiguration: { etcd } } } });
    if (!sameEndpoints(specEndpoints(stored.spec as ControlPlaneSpec), endpoints)) {
      throw new Error('the webhook kept the old endpoints, because the EtcdCluster has moved on or could not be read');
    }
  },
};
