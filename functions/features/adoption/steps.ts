import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { ownerReference, timestamp } from '../../../lib/kube/objects.ts';
import { machineNamed, patchMachine, type StepDefinitions } from '../../effects/step.ts';
import { runsMembers } from '../../model/etcd.ts';
import { selectorLabels } from '../../model/machine-metadata.ts';
import { keyPairIn } from '../../observe/secrets.ts';
import { givePartsToMachine } from '../machines/effects/parts.ts';
import { tlsData } from '../secrets/effects/content.ts';
import { storeSecret, takeOverSecret } from '../secrets/effects/store.ts';

// No KubeadmControlPlane is left to remove this hook from an adopted Machine.

export const adoptionSteps = {
  'adopt-machine': {
    describe: ({ machine, stamps }) => (stamps ? `Adopt ${machine}` : `Take back ${machine}, which has lost its owner`),
    async run({ machine, stamps }, context) {
      const { owner, world, scope } = context;
      await givePartsToMachine(context, machine);
      const annotations = {
        [ANNOTATION.kubeadmHook]: null,
        [ANNOTATION.memberHook]: runsMembers(context) ? '' : undefined,
        ...(stamps && {
          [ANNOTATION.adopted]: '',
          [ANNOTATION.revision]: stamps.revision,
          [ANNOTATION.etcdEndpoints]: stamps.etcdEndpoints?.join(','),
          [ANNOTATION.etcdClientExpiry]: stamps.etcdClientExpiresAt && timestamp(stamps.etcdClientExpiresAt),
        }),
      };
      // etcdadm-controller deletes whatever carries its label.
      const labels = { [LABEL.etcdadmCluster]: null, ...selectorLabels(owner, world.key.name) };
      // Cluster API makes the Cluster the owner of a Machine that has none. If it stayed one, it would delete it too early.
      const ownerReferences = [ownerReference(owner, 'controller')];
      const { resourceVersion } = machineNamed(context, machine) ?? {};
      // A KubeadmControlPlane's readiness gates include one that nobody sets any more. Quorate then adds its own.
      const spec = scope === 'controlPlane' ? { readinessGates: null } : undefined;
      const patch = { metadata: { resourceVersion, labels, annotations, ownerReferences }, spec };
      await patchMachine(context, machine, patch);
    },
  },

  'adopt-secret': {
    describe: ({ purpose }) => `Adopt the cluster's "${purpose}" Secret`,
    run: ({ purpose }, context) => takeOverSecret(context, purpose),
  },

  'copy-etcd-authority': {
    describe: ({ secret }) => `Copy the CA of the adopted etcd to the Secret ${secret}`,
    run: (_, context) => storeSecret(context, 'managed-etcd', tlsData(keyPairIn(context.secrets.adopted))),
  },
} satisfies StepDefinitions;
