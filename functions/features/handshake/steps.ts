import { KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { withEndpoints } from '../../../lib/api/control-plane.ts';
import { etcdEndpointsOf, isKubeadm, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { addedCommandsIn } from '../../../lib/kubeadm/added-commands.ts';
import {
  annotateOwner,
  patchOwner,
  type StepContext,
  type StepDefinition,
  type StepDefinitions,
} from '../../effects/step.ts';
import { withoutForwarder } from '../../kubeadm/forwarder.ts';
import { machineCommands } from '../../kubeadm/machine-commands.ts';

function annotate(name: string, value: string | null, description: string): StepDefinition<object> {
  return { describe: () => description, run: (_, context) => annotateOwner(context, { [name]: value }) };
}

/**
 * The annotation from which the webhook adds Quorate's commands to a KubeadmControlPlane. New endpoints replace every machine
 * anyway. But if a machine has these endpoints, as after a change that was taken back, other commands would make it outdated.
 */
async function commandsToGoWith(endpoints: string[], { clients, world }: StepContext): Promise<Record<string, string>> {
  const current = world.machines.controlPlane.find(
    ({ deleting, etcdEndpoints = [] }) => !deleting && sameEndpoints(etcdEndpoints, endpoints),
  );
  const machine = current && (await clients.kube.get(MACHINES, { ...world.key, name: current.name }));
  const name = machine?.spec.bootstrap.configRef?.name;
  const config = name === undefined ? undefined : await clients.kube.get(KUBEADM_CONFIGS, { ...world.key, name });
  return {
    [ANNOTATION.addedCommands]: (config ? addedCommandsIn(withoutForwarder(config.spec)) : machineCommands(world)).join(
      '\n',
    ),
  };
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
      const stored = await patchOwner(context, {
        metadata: isKubeadm(context.owner) ? { annotations: await commandsToGoWith(endpoints, context) } : {},
        spec: { kubeadmConfigSpec: { clusterConfiguration: { etcd } } },
      });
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
