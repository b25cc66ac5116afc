import type { Cluster, Machine } from '../../../lib/api/cluster-api.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { isDeleting, isOwnedBy, ownerReference } from '../../../lib/kube/objects.ts';
import { NODES } from '../../../lib/kube/resources.ts';
import { condition, mirror, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { isPaused, takeControl } from '../control/ownership.ts';
import { clusterOf, referenced, type Stores } from '../control/stores.ts';
import { deleteMachine, MACHINE_FINALIZER } from './machine-deletion.ts';
import { unreported } from './references.ts';
import type { StandIn } from './workloads.ts';

const NODE_RETRY_MS = 500;

export async function reconcileMachine(standIn: StandIn, seen: Machine): Promise<Outcome> {
  const { stores } = standIn;
  const cluster = clusterOf(stores, seen);
  if (!cluster) return;
  let machine = await stores.machines.addFinalizer(seen, MACHINE_FINALIZER);
  if (isPaused(cluster, machine)) {
    const conditions = withConditions(machine, condition('Paused', true, 'Paused'));
    await stores.machines.setStatus(machine, { ...machine.status, conditions });
    return;
  }
  if (isDeleting(machine)) return deleteMachine(standIn, await followLateBoot(standIn, machine, cluster), cluster);
  machine = await linkToCluster(stores, machine, cluster);
  await ownReferenced(stores, machine);
  machine = await copyFromReferenced(stores, machine);
  machine = await stores.machines.setStatus(machine, statusOf(stores, machine));
  return findNode(standIn, machine, cluster);
}

/** A machine may finish booting while a hook holds up its deletion, and then it shows its address and its Node. */
async function followLateBoot(standIn: StandIn, seen: Machine, cluster: Cluster): Promise<Machine> {
  const { stores } = standIn;
  let machine = await copyFromReferenced(stores, seen);
  const { addresses, initialization } = statusOf(stores, machine);
  machine = await stores.machines.setStatus(machine, { ...machine.status, addresses, initialization });
  if (!awaitsNode(machine)) return machine;
  // A workload API server that is down must not block the deletion.
  const nodeRef = await nodeRefOf(standIn, machine, cluster).catch(() => undefined);
  return nodeRef ? stores.machines.setStatus(machine, { ...machine.status, nodeRef }) : machine;
}

/** A Machine that nothing controls belongs to its Cluster. */
async function linkToCluster(stores: Stores, machine: Machine, cluster: Cluster): Promise<Machine> {
  const { labels = {}, ownerReferences = [] } = machine.metadata;
  const owned = isOwnedBy(machine, cluster) || ownerReferences.some(({ controller }) => controller);
  if (owned && labels[LABEL.clusterName] === cluster.metadata.name) return machine;
  return stores.machines.patch(machine, {
    metadata: {
      labels: { [LABEL.clusterName]: cluster.metadata.name },
      ownerReferences: owned ? ownerReferences : [...ownerReferences, ownerReference(cluster)],
    },
  });
}

async function ownReferenced(stores: Stores, machine: Machine): Promise<void> {
  const { bootstrap, infrastructureRef, clusterName } = machine.spec;
  const config = referenced(stores.kubeadmConfigs, machine, bootstrap.configRef);
  const infrastructure = referenced(stores.localMachines, machine, infrastructureRef);
  await Promise.all([
    config && takeControl(stores.kubeadmConfigs, config, machine, clusterName),
    infrastructure && takeControl(stores.localMachines, infrastructure, machine, clusterName),
  ]);
}

async function copyFromReferenced(stores: Stores, machine: Machine): Promise<Machine> {
  const { bootstrap, infrastructureRef, providerID } = machine.spec;
  const config = referenced(stores.kubeadmConfigs, machine, bootstrap.configRef)?.status;
  if (bootstrap.dataSecretName === undefined && config?.initialization?.dataSecretCreated) {
    return stores.machines.patch(machine, { spec: { bootstrap: { dataSecretName: config.dataSecretName } } });
  }
  const infrastructure = referenced(stores.localMachines, machine, infrastructureRef);
  if (providerID === undefined && infrastructure?.status?.initialization?.provisioned) {
    return stores.machines.patch(machine, { spec: { providerID: infrastructure.spec?.providerID } });
  }
  return machine;
}

function statusOf(stores: Stores, machine: Machine): NonNullable<Machine['status']> {
  const { bootstrap, infrastructureRef, providerID } = machine.spec;
  const config = referenced(stores.kubeadmConfigs, machine, bootstrap.configRef);
  const infrastructure = referenced(stores.localMachines, machine, infrastructureRef);
  const hasData = bootstrap.dataSecretName !== undefined;
  const provisioned = providerID !== undefined;
  const bootstrapReady =
    hasData && !bootstrap.configRef
      ? condition('BootstrapConfigReady', true, 'DataSecretProvided')
      : mirror(config, 'Ready', unreported('BootstrapConfigReady', stores.kubeadmConfigs, bootstrap.configRef, config));
  return {
    ...machine.status,
    phase: machine.status?.nodeRef ? 'Running' : provisioned ? 'Provisioned' : hasData ? 'Provisioning' : 'Pending',
    initialization: { bootstrapDataSecretCreated: hasData, infrastructureProvisioned: provisioned },
    addresses: provisioned ? (infrastructure?.status?.addresses ?? machine.status?.addresses) : undefined,
    conditions: withConditions(
      machine,
      bootstrapReady,
      mirror(
        infrastructure,
        'Ready',
        unreported('InfrastructureReady', stores.localMachines, infrastructureRef, infrastructure),
      ),
      condition('Paused', false, 'NotPaused'),
      condition('Deleting', false, 'NotDeleting'),
    ),
  };
}

/** A machine registers its Node before it reports success, so the first lookup nearly always finds it. */
async function findNode(standIn: StandIn, machine: Machine, cluster: Cluster): Promise<Outcome> {
  if (!awaitsNode(machine)) return;
  const nodeRef = await nodeRefOf(standIn, machine, cluster);
  if (!nodeRef) return { againInMs: NODE_RETRY_MS };
  await standIn.stores.machines.setStatus(machine, { ...machine.status, phase: 'Running', nodeRef });
  return undefined;
}

function awaitsNode({ metadata, spec, status }: Machine): boolean {
  // An etcd machine has no Node. Cluster API would keep looking for one, and never find it.
  return spec.providerID !== undefined && !status?.nodeRef && !(LABEL.etcdCluster in (metadata.labels ?? {}));
}

async function nodeRefOf(
  { workloads }: StandIn,
  machine: Machine,
  cluster: Cluster,
): Promise<{ name: string } | undefined> {
  const nodes = await workloads.use(cluster, (workload) => workload.list(NODES));
  const node = nodes.find(({ spec }) => spec?.providerID === machine.spec.providerID);
  return node && { name: node.metadata.name };
}
