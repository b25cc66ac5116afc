import { ANNOTATION, HOLD } from '../../../lib/api/names.ts';
import { annotateOwner, resourceOf, type StepDefinitions } from '../../effects/step.ts';

export const standInSteps = {
  'hold-for-first-machine': {
    describe: () => "Hold the KubeadmControlPlane, whose controller can't start a machine on existing data",
    run: (_, context) => annotateOwner(context, { [ANNOTATION.paused]: HOLD }),
  },

  'mark-initialized': {
    describe: () => 'Report the KubeadmControlPlane as initialised: its first machine serves the API',
    run(_, { clients, owner }) {
      const { resourceVersion } = owner.metadata;
      const patch = { metadata: { resourceVersion }, status: { initialization: { controlPlaneInitialized: true } } };
      return clients.kube.patch(resourceOf(owner), owner.metadata, patch, 'status');
    },
  },
} satisfies StepDefinitions;
