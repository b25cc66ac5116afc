import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { findCondition, isDeleting, ownerReference } from '../../../lib/kube/objects.ts';
import { LOCAL_CLUSTERS, LOCAL_MACHINES } from '../../../tools/sandbox/crds/provider.ts';
import { CLUSTER, CONTROL_PLANE_LABEL, PRE_DRAIN, PRE_TERMINATE } from './cluster.ts';

/**
 * The behaviour of Cluster API that Quorate relies on. The same cases run against the in-memory model (`model`), the
 * sandbox's stand-in (`standIn`) and Cluster API's own controllers (`real`).
 *
 * Each case gets a new cluster. After `given`, `read` must come to return `expected`, and stay there. `differs` has
 * what an imitation returns instead, and why. `skip` says why an imitation can't run the case at all.
 */

const NO_OWNERSHIP = 'The model sets no owner references or labels. Objects keep those that they were created with.';
const NO_VOLUMES = 'The model has no volumes.';
const AT_HOOK = { reason: 'WaitingForPreTerminateHook', infrastructure: true, node: true };
const GONE = { reason: 'gone', infrastructure: false, node: false };
const UNTOUCHED = { reason: undefined, infrastructure: true, node: true };
const DRAINING = { ...UNTOUCHED, reason: 'DrainingNode' };
const SILENT_DRAIN = { returns: UNTOUCHED, because: 'The model sets no Deleting condition until the drain is over.' };

function ownership({ metadata: { ownerReferences, labels } }) {
  const owners = (ownerReferences ?? []).map(({ kind, controller }) => (controller ? `${kind} (controller)` : kind));
  return { owners, cluster: labels?.[LABEL.clusterName] };
}

async function boot(cluster) {
  const { spec, status } = await cluster.get(MACHINES, 'a');
  const addresses = status?.addresses?.map(({ type }) => type);
  return { addresses, providerID: spec.providerID !== undefined, nodeRef: status?.nodeRef !== undefined };
}

async function deletion(cluster) {
  const machine = await cluster.get(MACHINES, 'a');
  const deleting = findCondition(machine, 'Deleting');
  return {
    reason: machine ? (deleting?.status === 'True' ? deleting.reason : undefined) : 'gone',
    infrastructure: (await cluster.get(LOCAL_MACHINES, 'a')) !== undefined,
    node: await cluster.hasNode('a'),
  };
}

async function clusterDeletion(cluster) {
  const [object, controlPlane] = [await cluster.get(CLUSTERS), await cluster.get(CONTROL_PLANES)];
  return {
    reason: object ? findCondition(object, 'Deleting')?.reason : 'gone',
    controlPlane: controlPlane ? (isDeleting(controlPlane) ? 'deleting' : 'untouched') : 'gone',
  };
}

const bootstraps = async (cluster) =>
  [await cluster.bootstrapOf('a'), await cluster.bootstrapOf('b')].map((kind) => kind ?? 'none');

/** Adds Machine `a` with a Node, and another control-plane Machine that stays. */
async function twoMachines(cluster, annotations = {}) {
  await cluster.addMachine('b', { labels: CONTROL_PLANE_LABEL, boot: 'hangs' });
  await cluster.addMachineWithNode('a', { labels: CONTROL_PLANE_LABEL, annotations });
}

/** A drain of `a` can never finish, so `a` reaches its pre-terminate hook only if Cluster API skips the drain. */
async function undrainable(cluster, annotations = {}) {
  await twoMachines(cluster, { [PRE_TERMINATE]: '', ...annotations });
  await cluster.blockDrain('a');
}

async function deleteWithVolume(cluster, annotations) {
  await twoMachines(cluster, { [PRE_TERMINATE]: '', ...annotations });
  await cluster.attachVolume('a');
  await cluster.delete(MACHINES, 'a');
}

async function firstHasInitLock(cluster) {
  await cluster.addKubeadmMachine('a');
  await cluster.until(() => cluster.bootstrapOf('a'));
  await cluster.addKubeadmMachine('b');
}

async function deleteClusterWith(cluster, options) {
  await cluster.addMachine('a', { ...options, boot: 'hangs' });
  await cluster.until(async () => (await cluster.get(MACHINES, 'a')).metadata.finalizers);
  await cluster.delete(CLUSTERS);
}

export const CASES = {
  ownership: [
    {
      name: 'a Cluster becomes an owner of its control plane, and labels it',
      read: async (cluster) => ownership(await cluster.get(CONTROL_PLANES)),
      expected: { owners: ['Cluster'], cluster: CLUSTER },
      differs: {
        model: { returns: { owners: [] }, because: NO_OWNERSHIP },
        standIn: {
          returns: { owners: ['Cluster (controller)'], cluster: CLUSTER },
          because: 'The stand-in makes it the controller, as Cluster API does only for a Cluster with a topology.',
        },
      },
    },
    {
      name: 'a Cluster takes its endpoint and its failure domains from its infrastructure',
      async read(cluster) {
        const { spec, status } = await cluster.get(CLUSTERS);
        const domains = status?.failureDomains?.map(({ name }) => name);
        return [status?.initialization?.infrastructureProvisioned, spec.controlPlaneEndpoint?.port, domains];
      },
      expected: [true, 6443, ['zone']],
      skip: { model: 'The model has no infrastructure cluster.' },
    },
    {
      name: 'a Machine without a controller is owned by its Cluster',
      given: (cluster) => cluster.addMachine('a', { ownerReferences: undefined, boot: 'hangs' }),
      read: async (cluster) => ownership(await cluster.get(MACHINES, 'a')),
      expected: { owners: ['Cluster'], cluster: CLUSTER },
      differs: { model: { returns: { owners: [] }, because: NO_OWNERSHIP } },
    },
    {
      name: 'a Machine with a controller gets a finalizer, and no other owner',
      given: (cluster) => cluster.addMachine('a', { boot: 'hangs' }),
      async read(cluster) {
        const machine = await cluster.get(MACHINES, 'a');
        return [machine.metadata.finalizers, ownership(machine).owners];
      },
      expected: [['machine.cluster.x-k8s.io'], ['ControlPlane (controller)']],
    },
    {
      name: 'a Machine takes its infrastructure and its KubeadmConfig over from the control plane',
      given: (cluster) => cluster.addKubeadmMachine('a'),
      read: async (cluster) =>
        [await cluster.get(LOCAL_MACHINES, 'a'), await cluster.get(KUBEADM_CONFIGS, 'a')].map(ownership),
      expected: Array(2).fill({ owners: ['Machine (controller)'], cluster: CLUSTER }),
      differs: { model: { returns: Array(2).fill({ owners: ['ControlPlane'] }), because: NO_OWNERSHIP } },
    },
    {
      name: 'a Machine gets a default time limit for deleting its Node',
      given: (cluster) => cluster.addMachine('a', { boot: 'hangs' }),
      read: async (cluster) => (await cluster.get(MACHINES, 'a')).spec.deletion,
      expected: { nodeDeletionTimeoutSeconds: 10 },
      differs: { model: { returns: undefined, because: 'The model has no defaults for Machines.' } },
    },
  ],

  'a boot': [
    {
      name: 'a Machine shows no address while it boots',
      given: (cluster) => cluster.addMachine('a', { boot: 'hangs' }),
      read: boot,
      expected: { providerID: false, nodeRef: false },
    },
    {
      name: 'a Machine that has booted shows its address, and needs no Node for that',
      given: (cluster) => cluster.addMachine('a', { labels: { [LABEL.etcdCluster]: CLUSTER } }),
      read: boot,
      expected: { addresses: ['InternalIP'], providerID: true, nodeRef: false },
    },
    {
      name: 'a Machine finds its Node by provider ID, whatever the name of the Node',
      given: (cluster) => cluster.addMachineWithNode('a'),
      read: async (cluster) => (await cluster.get(MACHINES, 'a')).status.nodeRef.name === cluster.nodeName('a'),
      expected: true,
    },
    {
      name: "a Machine whose boot fails shows the provider's reason, and no address",
      given: (cluster) => cluster.addMachine('a', { boot: 'fails' }),
      async read(cluster) {
        const { status, reason } = findCondition(await cluster.get(MACHINES, 'a'), 'InfrastructureReady');
        return { status, reason, ...(await boot(cluster)) };
      },
      expected: { status: 'False', reason: 'BootFailed', providerID: false, nodeRef: false },
    },
    {
      name: 'a Machine shows its address if its boot ends while a hook delays its deletion',
      async given(cluster) {
        await cluster.addMachine('a', { annotations: { [PRE_TERMINATE]: '' }, boot: 'waits' });
        await cluster.until(() => cluster.isPoweredOn('a'));
        await cluster.delete(MACHINES, 'a');
        await cluster.until(async () => (await deletion(cluster)).reason === AT_HOOK.reason);
        await cluster.finishBoot('a');
      },
      read: boot,
      expected: { addresses: ['InternalIP'], providerID: true, nodeRef: false },
    },
  ],

  'the init lock': [
    {
      name: 'only one Machine gets data for kubeadm init',
      given: firstHasInitLock,
      read: bootstraps,
      expected: ['init', 'none'],
    },
    {
      name: 'another Machine gets the lock once the first is gone',
      async given(cluster) {
        await firstHasInitLock(cluster);
        await cluster.delete(MACHINES, 'a');
      },
      read: (cluster) => cluster.bootstrapOf('b'),
      expected: 'init',
    },
    {
      name: 'the others get data for kubeadm join once the control plane says that it is initialized',
      async given(cluster) {
        await firstHasInitLock(cluster);
        await cluster.setInitialized(true);
      },
      read: bootstraps,
      expected: ['init', 'join'],
    },
    {
      name: 'a Cluster stays initialized, so no later Machine runs kubeadm init',
      async given(cluster) {
        await cluster.setInitialized(true);
        await cluster.until(async () => (await cluster.get(CLUSTERS)).status?.initialization?.controlPlaneInitialized);
        await cluster.setInitialized(false);
        await cluster.addKubeadmMachine('a');
      },
      read: (cluster) => cluster.bootstrapOf('a'),
      expected: 'join',
    },
  ],

  'the deletion of a Machine': [
    {
      name: 'a pre-drain hook comes before the drain',
      async given(cluster) {
        await twoMachines(cluster, { [PRE_DRAIN]: '', [PRE_TERMINATE]: '' });
        await cluster.delete(MACHINES, 'a');
      },
      read: deletion,
      expected: { ...UNTOUCHED, reason: 'WaitingForPreDrainHook' },
      differs: { model: { returns: AT_HOOK, because: 'The model ignores pre-drain hooks. Quorate sets none.' } },
    },
    {
      name: 'the drain comes before a pre-terminate hook',
      given: (cluster) => undrainable(cluster).then(() => cluster.delete(MACHINES, 'a')),
      read: deletion,
      expected: DRAINING,
      differs: { model: SILENT_DRAIN },
    },
    {
      name: "the drain cordons the Node, evicts all Pods but a DaemonSet's, and names a Pod that stays",
      async given(cluster) {
        await undrainable(cluster, { [PRE_DRAIN]: '' });
        await cluster.addPods('a');
        await cluster.delete(MACHINES, 'a');
        await cluster.until(async () => (await deletion(cluster)).reason === 'WaitingForPreDrainHook');
        if (await cluster.isCordoned('a')) throw new Error('The Node was cordoned in spite of a pre-drain hook');
        await cluster.annotate('a', { [PRE_DRAIN]: null });
      },
      async read(cluster) {
        const { message } = findCondition(await cluster.get(MACHINES, 'a'), 'Deleting');
        return { cordoned: await cluster.isCordoned('a'), pods: await cluster.pods(), named: /\/stuck/.test(message) };
      },
      expected: { cordoned: true, pods: ['daemon', 'stuck'], named: true },
      skip: { model: 'The model has only the static Pods.' },
    },
    {
      name: "the wait for a Node's volumes comes before a pre-terminate hook, even without a drain",
      given: (cluster) => deleteWithVolume(cluster, { [ANNOTATION.skipDrain]: '' }),
      read: deletion,
      expected: { ...UNTOUCHED, reason: 'WaitingForVolumeDetach' },
      differs: { standIn: { returns: AT_HOOK, because: 'The stand-in does not wait for volumes.' } },
      skip: { model: NO_VOLUMES },
    },
    {
      name: 'an annotation skips the wait for volumes',
      given: (cluster) => deleteWithVolume(cluster, { [ANNOTATION.skipVolumeDetach]: '' }),
      read: deletion,
      expected: AT_HOOK,
      skip: { model: NO_VOLUMES },
    },
    {
      name: 'a pre-terminate hook keeps the infrastructure and the Node after the drain',
      given: (cluster) => twoMachines(cluster, { [PRE_TERMINATE]: '' }).then(() => cluster.delete(MACHINES, 'a')),
      read: deletion,
      expected: AT_HOOK,
    },
    {
      name: 'the infrastructure, the Node and the Machine go once the hook is removed',
      async given(cluster) {
        await twoMachines(cluster, { [PRE_TERMINATE]: '' });
        await cluster.delete(MACHINES, 'a');
        await cluster.until(async () => (await deletion(cluster)).reason === AT_HOOK.reason);
        await cluster.annotate('a', { [PRE_TERMINATE]: null });
      },
      read: deletion,
      expected: GONE,
    },
    {
      name: 'the KubeadmConfig goes with its Machine',
      async given(cluster) {
        await cluster.addKubeadmMachine('a');
        await cluster.until(() => cluster.bootstrapOf('a'));
        await cluster.delete(MACHINES, 'a');
      },
      read: async (cluster) => [await cluster.get(MACHINES, 'a'), await cluster.get(KUBEADM_CONFIGS, 'a')],
      expected: [undefined, undefined],
    },
    {
      name: 'an annotation ends a drain that is stuck',
      async given(cluster) {
        await undrainable(cluster);
        await cluster.delete(MACHINES, 'a');
        await cluster.letControllersRun();
        await cluster.annotate('a', { [ANNOTATION.skipDrain]: '' });
      },
      read: deletion,
      expected: AT_HOOK,
    },
    {
      name: 'nodeDrainTimeoutSeconds ends a drain that is stuck',
      async given(cluster) {
        await undrainable(cluster);
        await cluster.patch(MACHINES, 'a', { spec: { deletion: { nodeDrainTimeoutSeconds: 1 } } });
        await cluster.delete(MACHINES, 'a');
      },
      read: deletion,
      expected: AT_HOOK,
      differs: { model: { returns: UNTOUCHED, because: 'A drain has no time limit in the model.' } },
    },
    {
      name: 'a Machine whose infrastructure has gone is not drained',
      async given(cluster) {
        await undrainable(cluster);
        await cluster.delete(LOCAL_MACHINES, 'a');
        await cluster.until(async () => !(await cluster.get(LOCAL_MACHINES, 'a')));
        await cluster.delete(MACHINES, 'a');
      },
      read: deletion,
      expected: { ...AT_HOOK, infrastructure: false },
      differs: {
        model: { returns: { ...UNTOUCHED, infrastructure: false }, because: 'The model drains it all the same.' },
      },
    },
    {
      name: 'the last control-plane Machine is not drained, and its Node stays',
      async given(cluster) {
        await cluster.addMachineWithNode('a', { labels: CONTROL_PLANE_LABEL });
        await cluster.blockDrain('a');
        await cluster.delete(MACHINES, 'a');
      },
      read: deletion,
      expected: { ...GONE, node: true },
    },
    ...[CONTROL_PLANES, CLUSTERS].map((resource) => ({
      name: `no Machine is drained while the ${resource.kind} is being deleted`,
      async given(cluster) {
        await undrainable(cluster);
        await cluster.delete(resource);
        await cluster.letControllersRun();
        await cluster.delete(MACHINES, 'a');
      },
      read: deletion,
      expected: AT_HOOK,
    })),
  ],

  pause: Object.entries({
    'spec.paused on the Cluster': (cluster, on) => cluster.patch(CLUSTERS, CLUSTER, { spec: { paused: on } }),
    'the annotation on a Machine': (cluster, on) => cluster.annotate('a', { [ANNOTATION.paused]: on ? '' : null }),
  }).flatMap(([what, pause]) => {
    const deleteWhilePaused = async (cluster) => {
      await twoMachines(cluster);
      await pause(cluster, true);
      await cluster.untilPaused('a');
      await cluster.delete(MACHINES, 'a');
    };
    return [
      { name: `${what} stops a deletion`, given: deleteWhilePaused, read: deletion, expected: UNTOUCHED },
      {
        name: `the deletion goes on once ${what} is removed`,
        given: (cluster) => deleteWhilePaused(cluster).then(() => pause(cluster, false)),
        read: deletion,
        expected: GONE,
      },
    ];
  }),

  'the deletion of a Cluster': [
    {
      name: 'an etcd Machine counts as a worker, so the control plane is not deleted while it exists',
      given: (cluster) => deleteClusterWith(cluster, { labels: { [LABEL.etcdCluster]: CLUSTER } }),
      read: clusterDeletion,
      expected: { reason: 'WaitingForWorkersDeletion', controlPlane: 'untouched' },
    },
    {
      name: 'the Cluster deletes the workers that it owns, and then the control plane',
      given: async (cluster) =>
        deleteClusterWith(cluster, { ownerReferences: [ownerReference(await cluster.get(CLUSTERS))] }),
      read: async (cluster) => [await cluster.get(MACHINES, 'a'), await clusterDeletion(cluster)],
      expected: [undefined, { reason: 'WaitingForControlPlaneDeletion', controlPlane: 'deleting' }],
    },
    {
      name: 'control-plane Machines are left for the control plane to delete',
      given: (cluster) => deleteClusterWith(cluster, { labels: CONTROL_PLANE_LABEL }),
      read: async (cluster) => [isDeleting(await cluster.get(MACHINES, 'a')), await clusterDeletion(cluster)],
      expected: [false, { reason: 'WaitingForControlPlaneDeletion', controlPlane: 'deleting' }],
    },
    {
      name: 'the infrastructure stays while the control plane exists',
      given: (cluster) => cluster.delete(CLUSTERS),
      read: async (cluster) => [isDeleting(await cluster.get(LOCAL_CLUSTERS)), await clusterDeletion(cluster)],
      expected: [false, { reason: 'WaitingForControlPlaneDeletion', controlPlane: 'deleting' }],
      skip: { model: 'The model has no infrastructure cluster.' },
    },
    {
      name: 'the Cluster and its infrastructure go once the control plane has gone',
      async given(cluster) {
        await cluster.delete(CLUSTERS);
        await cluster.until(async () => (await clusterDeletion(cluster)).controlPlane === 'deleting');
        await cluster.patch(CONTROL_PLANES, CLUSTER, { metadata: { finalizers: null } });
      },
      read: async (cluster) => [await cluster.get(LOCAL_CLUSTERS), await clusterDeletion(cluster)],
      expected: [undefined, { reason: 'gone', controlPlane: 'gone' }],
    },
  ],
};
