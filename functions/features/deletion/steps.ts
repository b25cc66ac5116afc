import { ANNOTATION, FINALIZER } from '../../../lib/api/names.ts';
import { emptyRecord, type ClusterRecord } from '../../../lib/api/record.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import {
  machineNamed,
  patchMachine,
  patchOwner,
  resourceOf,
  unlessGone,
  type StepDefinitions,
} from '../../effects/step.ts';
import { HEALTH_GATES } from '../../model/machine-metadata.ts';
import { givePartsToMachine } from '../machines/effects/parts.ts';

export const deletionSteps = {
  'start-teardown': {
    describe: () => 'Delete this object: the Cluster is being deleted, and its worker nodes are gone',
    run: (_, { clients, owner }) => clients.kube.delete(resourceOf(owner), owner.metadata),
  },

  'finish-teardown': {
    describe: () => "Remove Quorate's finalizer: no machine is left",
    async run(_, context) {
      const { world, scope, owner, record } = context;
      // Deleting an EtcdCluster is how a person asks for a new etcd. But that the API has once served stays true.
      const forget = (stored: ClusterRecord): void => {
        if (scope === 'etcd') stored.etcd = emptyRecord().etcd;
        else stored.controlPlane = { timers: {}, initialized: stored.controlPlane.initialized };
      };
      // The record is deleted along with the Cluster, which may be gone by now.
      if (world.recordMetadata && world.recordProblem === undefined) await record.update(forget).catch(unlessGone);
      const finalizers = owner.metadata.finalizers?.filter((each) => each !== FINALIZER);
      await patchOwner(context, { metadata: { finalizers } });
    },
  },

  // Quorate's labels and other annotations stay. They have no effect, and they let Quorate take the cluster back as it is.
  'orphan-machine': {
    describe: ({ machine }) => `Leave ${machine} running, with no owner`,
    async run({ machine }, context) {
      // Otherwise the garbage collector would delete its parts along with this object.
      await givePartsToMachine(context, machine, { all: true });
      const annotations = { [ANNOTATION.memberHook]: null };
      // Nothing will keep the conditions that Quorate's own gates name.
      const gates = machineNamed(context, machine)?.readinessGates;
      const others = gates?.filter(({ conditionType }) => !HEALTH_GATES.includes(conditionType));
      const spec = others && { readinessGates: others.length > 0 ? others : null };
      const patch = { metadata: { annotations, ownerReferences: null }, spec };
      await patchMachine(context, machine, patch);
    },
  },

  'orphan-secret': {
    describe: ({ purpose }) => `Leave the cluster's "${purpose}" Secret, with no owner`,
    async run({ purpose }, { clients, secrets, owner }) {
      const metadata = secrets[purpose]?.metadata;
      if (!metadata) return;
      const others = metadata.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid) ?? [];
      const patch = { resourceVersion: metadata.resourceVersion, ownerReferences: others.length > 0 ? others : null };
      await clients.kube.patch(SECRETS, metadata, { metadata: patch });
    },
  },
} satisfies StepDefinitions;
