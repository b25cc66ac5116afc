import { MACHINES, UP_TO_DATE } from '../../../lib/api/cluster-api.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { timestamp, withOwner } from '../../../lib/kube/objects.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { machineNamed, patchMachine, type StepContext, type StepDefinitions } from '../../effects/step.ts';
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

  // Cluster API leaves this condition to a Machine's owner, and counts it in the Cluster's status.
  'mark-up-to-date': {
    quiet: true,
    describe: ({ machines, upToDate }) => `Mark ${machines.join(', ')} as ${upToDate ? 'up to date' : 'outdated'}`,
    run: ({ machines, upToDate }, context) => Promise.all(machines.map((name) => setUpToDate(context, name, upToDate))),
  },

  // Cluster API copies this annotation to the Machine's `status.certificatesExpiryDate`.
  'note-certificate-expiry': {
    quiet: true,
    describe: ({ machine }) => `Note on ${machine} when its certificates expire`,
    run: ({ machine, expiry }, context) =>
      patchMachine(context, machine, { metadata: { annotations: { [ANNOTATION.certificatesExpiry]: expiry } } }),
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

async function setUpToDate({ clients, world, owner }: StepContext, name: string, upToDate: boolean): Promise<void> {
  const machine = await clients.kube.get(MACHINES, { ...world.key, name });
  if (!machine) return;
  const { resourceVersion, generation } = machine.metadata;
  const condition = {
    type: UP_TO_DATE,
    status: upToDate ? 'True' : 'False',
    reason: upToDate ? 'UpToDate' : 'NotUpToDate',
    message: upToDate ? '' : `* It does not match the spec of ${owner.kind} ${owner.metadata.name}`,
    lastTransitionTime: timestamp(clients.now()),
    observedGeneration: generation,
  };
  const conditions = [...(machine.status?.conditions ?? []).filter(({ type }) => type !== UP_TO_DATE), condition];
  // The patch replaces the whole list, so the resource version keeps it from undoing a write by Cluster API.
  const patch = { metadata: { resourceVersion }, status: { conditions } };
  await clients.kube.patch(MACHINES, machine.metadata, patch, 'status');
}
