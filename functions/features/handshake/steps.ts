import { withEndpoints } from '../../../lib/api/control-plane.ts';
import { etcdEndpointsOf, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { annotateOwner, patchOwner, type StepDefinition, type StepDefinitions } from '../../effects/step.ts';

function annotate(name: string, value: string | null, description: string): StepDefinition<object> {
  return { describe: () => description, run: (_, context) => annotateOwner(context, { [name]: value }) };
}

export const handshakeSteps = {
  'announce-upgrading': annotate(
    ANNOTATION.upgrading,
    'true',
    'Tell the control plane that etcd will get new endpoints',
  ),
  'hold-control-plane': annotate(ANNOTATION.paused, HOLD, 'Hold the rollout until etcd has new endpoints'),

  // Endpoints are published in the record, and status follows it. That write is a compare-and-swap, so it needs no claim.
  'publish-endpoints': {
    describe: ({ endpoints, because }) => `Publish ${endpoints.join(', ')}: ${because}`,
    run: ({ endpoints }, { record }) => record.update(({ etcd }) => void (etcd.endpoints = endpoints)),
  },

  'clear-upgrading': annotate(
    ANNOTATION.upgrading,
    null,
    'Let the control plane switch to the published etcd endpoints',
  ),

  'copy-endpoints': {
    claimed: true,
    describe: ({ endpoints }) => `Put the etcd endpoints ${endpoints.join(', ')} into the spec`,
    async run({ endpoints }, context) {
      const { spec } = (context.world.stored?.controlPlane ?? context.owner) as AnyControlPlane;
      const etcd = withEndpoints(spec, endpoints).kubeadmConfigSpec?.clusterConfiguration?.etcd;
      const stored = await patchOwner(context, { spec: { kubeadmConfigSpec: { clusterConfiguration: { etcd } } } });
      if (!sameEndpoints(etcdEndpointsOf(stored as AnyControlPlane), endpoints)) {
        throw new Error(
          'the webhook kept the old endpoints, because the EtcdCluster has changed again or could not be read',
        );
      }
    },
  },

  'lift-hold': annotate(ANNOTATION.paused, null, 'Unpause the control plane, so that its rollout can start'),
  'announce-upgrade-complete': annotate(
    ANNOTATION.upgradeComplete,
    'true',
    'Tell the EtcdCluster that no API server uses its old members',
  ),
  'clear-upgrade-complete': annotate(
    ANNOTATION.upgradeComplete,
    null,
    'Remove the upgrade-complete annotation: the old members are gone',
  ),
} satisfies StepDefinitions;
