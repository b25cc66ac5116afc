import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { withOwner } from '../../../lib/kube/objects.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { machineNamed, patchMachine, type StepDefinitions } from '../../effects/step.ts';
import { runsMembers } from '../../model/etcd.ts';
import { metadataPatch } from '../../model/machine-metadata.ts';
import type { MachineFacts, MachineOwner } from '../../model/world.ts';
import { createControlPlaneMachine } from './effects/create-control-plane-machine.ts';
import { createEtcdMachine } from './effects/create-etcd-machine.ts';

const SKIP_DRAIN = { [ANNOTATION.skipDrain]: '', [ANNOTATION.skipVolumeDetach]: '' };
const NO_HOOKS = { [ANNOTATION.memberHook]: null, [ANNOTATION.kubeadmHook]: null };
// This is Cluster API's default.
const NODE_DELETION_SECONDS = 10;

export const machineSteps = {
  'create-etcd-machine': createEtcdMachine,
  'create-control-plane-machine': createControlPlaneMachine,

  'delete-machine': {
    claimed: true,
    describe: ({ machine, because }) => `Delete ${machine}: ${because}`,
    async run({ machine, uid, repair, skipDrain }, context) {
      const { clients, world, scope, record } = context;
      // A KubeadmControlPlane removes a member itself, and only once every other hook is gone.
      const lacksHook = runsMembers(context) && !isKubeadm(context.owner) && !machineNamed(context, machine)?.hasHook;
      const annotations = { ...(lacksHook && { [ANNOTATION.memberHook]: '' }), ...(skipDrain && SKIP_DRAIN) };
      if (lacksHook || skipDrain) await patchMachine(context, machine, { metadata: { annotations } });
      await clients.kube.delete(MACHINES, { ...world.key, name: machine, uid });
      if (!repair) return;
      await record.update((stored) => {
        stored[scope].lastRepair = {
          at: clients.now(),
          nextMachine: stored.nextMachine,
          retries: repair.retries,
          machine,
        };
      });
    },
  },

  'release-machine': {
    claimed: true,
    describe: ({ machine }) => `Let ${machine} be destroyed: it has no etcd member`,
    run: ({ machine }, context) => patchMachine(context, machine, { metadata: { annotations: NO_HOOKS } }),
  },

  // It needs no claim, because the deletion or the restore that asks for it can't be undone. Nor could it always get
  // one: the record may have gone with its namespace.
  'destroy-machines': {
    describe: ({ machines }) => `Destroy ${machines.join(', ')}`,
    async run({ machines }, context) {
      const { clients, world, scope } = context;
      // The API servers all go at once, so none would be left to finish a drain.
      const annotations = { ...NO_HOOKS, ...SKIP_DRAIN };
      const destroy = async ({ name, uid, deletion }: MachineFacts): Promise<void> => {
        // While another Machine stays, Cluster API tries to delete the Node, and a timeout of 0 means for ever.
        const seconds = deletion.nodeDeletionTimeoutSeconds ?? NODE_DELETION_SECONDS;
        const isLong = seconds === 0 || seconds > NODE_DELETION_SECONDS;
        const spec = { deletion: { nodeDeletionTimeoutSeconds: NODE_DELETION_SECONDS } };
        await patchMachine(context, name, { metadata: { annotations }, ...(isLong && { spec }) });
        await clients.kube.delete(MACHINES, { ...world.key, name, uid });
      };
      await Promise.all(world.machines[scope].filter(({ name }) => machines.includes(name)).map(destroy));
    },
  },

  'sync-machine': {
    describe: ({ machine }) => `Update ${machine} from the machine template, without replacing it`,
    async run({ machine }, context) {
      const facts = machineNamed(context, machine);
      const patch = facts && metadataPatch(context.owner as MachineOwner, facts);
      if (patch) await patchMachine(context, machine, patch);
    },
  },

  'own-template': {
    describe: ({ template }) => `Make the Cluster an owner of the template ${template}`,
    async run(_, { clients, world, scope }) {
      const template = world.templates[scope]?.infrastructure;
      if (!template || !world.cluster) return;
      const { apiVersion, kind, metadata } = template;
      const patch = { resourceVersion: metadata.resourceVersion, ownerReferences: withOwner(template, world.cluster) };
      await clients.kube.patch(resource(apiVersion, kind), metadata, { metadata: patch });
    },
  },
} satisfies StepDefinitions;
