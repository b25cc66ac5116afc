import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { reconcileCluster } from '../cluster-api/cluster.ts';
import { KubeadmBootstrapper } from '../cluster-api/kubeadm-config.ts';
import { reconcileMachine } from '../cluster-api/machine.ts';
import { Workloads } from '../cluster-api/workloads.ts';
import { runController } from '../control/controller.ts';
import { watchStores, type Stores } from '../control/stores.ts';
import { addAddress, guestNetwork, makePrivate as makeGuestPrivate } from '../guest/network.ts';
import { layout } from '../layout.ts';
import type { Target } from '../provider/backend.ts';
import { Balancer } from '../provider/balancer.ts';
import { Instances } from '../provider/instances.ts';
import { LocalClusters, type Balancers } from '../provider/local-cluster.ts';
import { LocalMachines } from '../provider/local-machine.ts';
import { askToShare, serveOtherSandboxes } from '../provider/sharing.ts';
import type { SandboxContext } from '../management/context.ts';
import type { Workers } from './workers.ts';

/** Runs the local provider, and the stand-in unless Cluster API itself runs. Resolves once they are watching. */
export async function startControllers(context: SandboxContext, kube: KubeClient, workers?: Workers): Promise<void> {
  const { paths, settings, log, signal } = context;
  const stores = await watchStores(kube, log, signal);
  if (settings.clusterApi === undefined) runStandIn(context, stores, kube);
  if (settings.machinesIn !== undefined) askToShare(paths, layout(settings.machinesIn));
  else if (settings.withProvider) runProvider(context, stores, workers);
}

function runProvider({ paths, settings, network, log, signal }: SandboxContext, own: Stores, workers?: Workers): void {
  const { programs, guests } = settings;
  const addresses = guests ? guestNetwork() : network;
  const nextAddress = (): string => addresses.nextAddress();
  const listen = async (endpoint: Target): Promise<Balancer> => {
    if (guests) await addAddress(endpoint.host);
    return Balancer.listen(endpoint);
  };
  const makePrivate = async (address: string): Promise<void> => {
    if (guests) return makeGuestPrivate(address);
    if (!workers) throw new Error("a private network needs real machines, or the sandbox's own workers");
    return workers.cutOffFrom(address);
  };
  const instances = new Instances({ paths, programs, guests, nextAddress, makePrivate, log, signal });
  const balancers: Balancers = new Map();
  const serve = (stores: Stores, until: AbortSignal): void => {
    const localClusters = new LocalClusters(stores, balancers, nextAddress, listen);
    const localMachines = new LocalMachines(stores, instances, localClusters);
    const shared = { changes: stores.changes, log, signal: until };
    runController(shared, stores.localClusters, (cluster) => localClusters.reconcile(cluster));
    runController(shared, stores.localMachines, (machine) => localMachines.reconcile(machine));
  };
  serve(own, signal);
  serveOtherSandboxes({ paths, log, signal }, async (other, until) => {
    const kube = new KubeClient(loadKubeConfig(other.kubeconfig), { agent: 'sandbox' });
    serve(await watchStores(kube, log, until), until);
  });
}

function runStandIn({ settings, log, signal }: SandboxContext, stores: Stores, kube: KubeClient): void {
  const standIn = { stores, workloads: new Workloads(stores), realMachines: settings.guests !== undefined };
  const bootstrapper = new KubeadmBootstrapper(standIn, kube);
  const shared = { changes: stores.changes, log, signal };
  runController(shared, stores.clusters, (cluster) => reconcileCluster(stores, cluster));
  runController(shared, stores.machines, (machine) => reconcileMachine(standIn, machine));
  runController(shared, stores.kubeadmConfigs, (config) => bootstrapper.reconcile(config));
}
