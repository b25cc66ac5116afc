import { EventEmitter, setMaxListeners } from 'node:events';
import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import type { Cluster, ContractReference, KubeadmConfig, Machine } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import type { Condition, KubeObject, Secret } from '../../../lib/kube/objects.ts';
import { resource, SECRETS, type Resource } from '../../../lib/kube/resources.ts';
import type { Logger } from '../../../lib/process/log.ts';
import { LOCAL_CLUSTERS, LOCAL_MACHINES, type LocalCluster, type LocalMachine } from '../crds/provider.ts';
import { Store, type Changes } from './store.ts';

/** The fields of a control plane that Cluster API reads, according to its provider contract. */
export interface ContractControlPlane extends KubeObject {
  status?: { initialization?: { controlPlaneInitialized?: boolean }; conditions?: Condition[] };
}

export interface Stores {
  changes: Changes;
  clusters: Store<Cluster>;
  machines: Store<Machine>;
  kubeadmConfigs: Store<KubeadmConfig>;
  controlPlanes: Store<ContractControlPlane>;
  localClusters: Store<LocalCluster>;
  localMachines: Store<LocalMachine>;
  secrets: Store<Secret>;
}

export async function watchStores(kube: KubeClient, log: Logger, signal: AbortSignal): Promise<Stores> {
  const changes: Changes = new EventEmitter();
  setMaxListeners(0, signal);
  const store = <T extends KubeObject>(kind: Resource<T>): Store<T> => new Store(kube, kind, changes);
  const stores = {
    clusters: store(CLUSTERS),
    machines: store(MACHINES),
    kubeadmConfigs: store(KUBEADM_CONFIGS),
    controlPlanes: store(resource<ContractControlPlane>(CONTROL_PLANES.apiVersion, CONTROL_PLANES.kind)),
    localClusters: store(LOCAL_CLUSTERS),
    localMachines: store(LOCAL_MACHINES),
    secrets: store(SECRETS),
  };
  await Promise.all(Object.values(stores).map((one) => one.watch(log, signal)));
  return { changes, ...stores };
}

export function refersTo(
  { resource: { apiVersion, kind } }: { resource: Resource<KubeObject> },
  reference: ContractReference,
): boolean {
  return reference.kind === kind && apiVersion.startsWith(`${reference.apiGroup}/`);
}

/** The object that `holder` refers to, if it exists and is of the store's kind. */
export function referenced<T extends KubeObject>(
  store: Store<T>,
  holder: KubeObject,
  reference: ContractReference | undefined,
): T | undefined {
  return reference && refersTo(store, reference) ? store.get(holder.metadata.namespace, reference.name) : undefined;
}

export function ownerIn<T extends KubeObject>(store: Store<T>, { metadata }: KubeObject): T | undefined {
  const reference = metadata.ownerReferences?.find(({ kind }) => kind === store.resource.kind);
  const owner = store.get(metadata.namespace, reference?.name);
  return owner?.metadata.uid === reference?.uid ? owner : undefined;
}

export function clusterOf(stores: Stores, machine: Machine): Cluster | undefined {
  return stores.clusters.get(machine.metadata.namespace, machine.spec.clusterName);
}

export function machinesOf(stores: Stores, { metadata }: Cluster): Machine[] {
  return stores.machines.list(metadata.namespace).filter(({ spec }) => spec.clusterName === metadata.name);
}
