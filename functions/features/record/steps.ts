import { KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION, GROUP } from '../../../lib/api/names.ts';
import type { ClusterRecord } from '../../../lib/api/record.ts';
import { resolveKind } from '../../../lib/kube/contract.ts';
import { isOwnedBy, type KubeObject } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS, type Resource } from '../../../lib/kube/resources.ts';
import {
  annotateOwner,
  annotateReporter,
  workloadOf,
  type StepContext,
  type StepDefinitions,
} from '../../effects/step.ts';
import type { StepArguments } from '../../model/step.ts';
import { isEarlierVersion, versionsOf } from '../../model/versions.ts';
import { withStoredSettings, workingSpecText } from '../../model/working-spec.ts';
import type { MachineOwner, Scope } from '../../model/world.ts';
import { KUBEADM_CONFIG } from '../../observe/workload.ts';
import { fenceMemberList } from '../forwarders/steps.ts';
import { bootstrapSecretName, machineKindOf } from '../machines/effects/objects.ts';
import { givePartsToMachine } from '../machines/effects/parts.ts';

export function applyFacts(record: ClusterRecord, scope: Scope, update: StepArguments['record-facts']): void {
  Object.assign(record[scope], update.facts);
  record.nextMachine = update.nextMachine;
}

export const recordSteps = {
  'record-facts': {
    quiet: true,
    describe: () => "Save the observed state of the machines and members in the cluster's ConfigMap",
    run: (update, { record, scope }) => record.update((stored) => applyFacts(stored, scope, update)),
  },

  'stamp-cluster-id': {
    describe: ({ clusterId }) => `Record that etcd is running, with the cluster ID ${clusterId}`,
    run: ({ clusterId }, context) =>
      annotateReporter(context, { [ANNOTATION.etcdClusterId]: clusterId, [ANNOTATION.startingOn]: null }),
  },

  'note-working-spec': {
    quiet: true,
    describe: () => 'Save the machine settings as the last ones that worked',
    run(_, context) {
      const owner = context.owner as MachineOwner;
      const last = withStoredSettings(owner, ANNOTATION.workingSpec);
      const isUpgraded = last && isEarlierVersion(versionsOf(last), versionsOf(owner));
      return annotateOwner(context, {
        [ANNOTATION.workingSpec]: workingSpecText(owner) ?? null,
        ...(isUpgraded && { [ANNOTATION.specBeforeUpgrade]: workingSpecText(last) ?? null }),
      });
    },
  },

  'release-claim': {
    quiet: true,
    describe: ({ claimed }) => `Stop waiting for the interrupted step ${claimed}, which is done or no longer needed`,
    async run({ claimed }, context) {
      if (claimed === 'sync-kubeadm-config') await fenceKubeadmConfig(context);
      if (claimed === 'write-member-list') await fenceMemberList(context);
      await context.record.release(context.scope);
    },
  },

  'finish-machine': {
    describe: ({ machine }) => `Finish the interrupted creation of ${machine}`,
    async run({ machine }, context) {
      await givePartsToMachine(context, machine);
      await context.record.release(context.scope);
    },
  },

  // The worker that began this machine may still send its Machine. So this step takes over the claim, and keeps it until
  // there is no bootstrap data for that Machine to boot from. The machine's number is not used again.
  'abandon-machine': {
    claimed: true,
    describe: ({ machine }) => `Give up creating ${machine}, and delete the objects that were made for it`,
    onClaim: (record, { machine }, { scope }) => {
      delete record[scope].timers[machine];
    },
    async run({ machine, template }, context) {
      if (await hasAppeared(context, machine)) return givePartsToMachine(context, machine);
      await Promise.all([
        deletePart(context, KUBEADM_CONFIGS, machine),
        deletePart(context, SECRETS, bootstrapSecretName(machine)),
      ]);
      try {
        // A Machine that appeared before its bootstrap data was deleted may be running, and needs its infrastructure.
        if (await hasAppeared(context, machine)) return;
        const kind = await resolveKind(context.clients.kube, template.apiGroup, machineKindOf(template));
        if (kind) await deletePart(context, kind, machine);
      } catch (error) {
        // A broken provider may be why the machine was given up. It must not hold up a machine from another template.
        await context.record.release(context.scope);
        throw error;
      }
    },
  },
} satisfies StepDefinitions;

/** A new resource version makes a stalled worker's write fail. A machine that joined after it would keep old settings. */
async function fenceKubeadmConfig(context: StepContext): Promise<void> {
  const { workload } = context.world;
  if (!workload.reachable || !workload.kubeadmConfig) return;
  const annotations = { [`${GROUP}/fenced-version`]: workload.kubeadmConfig.resourceVersion };
  await workloadOf(context).patch(CONFIG_MAPS, KUBEADM_CONFIG, { metadata: { annotations } });
}

async function hasAppeared({ clients, world, owner }: StepContext, name: string): Promise<boolean> {
  const machine = await clients.kube.get(MACHINES, { ...world.key, name });
  return machine !== undefined && isOwnedBy(machine, owner);
}

async function deletePart(context: StepContext, kind: Resource<KubeObject>, name: string): Promise<void> {
  const { clients, world, owner } = context;
  const part = await clients.kube.get(kind, { ...world.key, name });
  if (part && isOwnedBy(part, owner)) await clients.kube.delete(kind, part.metadata);
}
