import type { Cluster, Machine } from '../../../lib/api/cluster-api.ts';
import { isDeleting, secretText, type Condition } from '../../../lib/kube/objects.ts';
import { NODES } from '../../../lib/kube/resources.ts';
import { Workloads } from '../cluster-api/workloads.ts';
import { condition, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { hasMovedAway, isControlPlane, isPaused } from '../control/ownership.ts';
import { clusterOf, ownerIn, referenced, type Stores } from '../control/stores.ts';
import { PROVIDER_FINALIZER, type LocalMachine } from '../crds/provider.ts';
import { reportedAddresses } from './behaviors.ts';
import type { Instances, Instance } from './instances.ts';
import { API_PORT, type LocalClusters } from './local-cluster.ts';

const NODE_RETRY_MS = 1000;

const notReady = (reason: string, message?: string): Condition => condition('Ready', false, reason, message);

/** Boots a machine for each LocalMachine, once, and stops it when the LocalMachine goes. */
export class LocalMachines {
  readonly #stores: Stores;
  readonly #instances: Instances;
  readonly #clusters: LocalClusters;

  constructor(stores: Stores, instances: Instances, clusters: LocalClusters) {
    this.#stores = stores;
    this.#instances = instances;
    this.#clusters = clusters;
    // The machine must also stop if someone removes the LocalMachine's finalizer by hand.
    stores.localMachines.on('gone', (gone) => void this.#stop(gone));
  }

  async reconcile(seen: LocalMachine): Promise<Outcome> {
    const store = this.#stores.localMachines;
    const machine = ownerIn(this.#stores.machines, seen);
    const cluster = machine && clusterOf(this.#stores, machine);
    const running = this.#instances.find(seen.metadata.uid);
    if (isPaused(cluster, seen)) return;
    if (isDeleting(seen)) {
      // After a move, a LocalMachine may be deleted before its first reconcile.
      if (!running && machine) this.#takeOver(seen, machine);
      await this.#stop(seen);
      await store.removeFinalizer(seen, PROVIDER_FINALIZER);
      return;
    }
    if (!machine || !cluster) return;
    if (isDeleting(machine)) running?.balancer.retire(running.address);
    const local = await store.addFinalizer(seen, PROVIDER_FINALIZER);
    const started = running ?? this.#start(local, machine, cluster);
    return 'state' in started ? this.#report(local, started, cluster) : this.#setReady(local, started);
  }

  #takeOver(local: LocalMachine, { metadata: { name, namespace = '' } }: Machine): Instance | undefined {
    const onBootEnded = (): boolean => this.#stores.changes.emit('change', namespace);
    return this.#instances.takeOver(local.metadata.uid, { name, namespace, onBootEnded });
  }

  async #stop(local: LocalMachine): Promise<void> {
    if (!hasMovedAway(local)) await this.#instances.stop(local.metadata.uid);
  }

  /** Starts the machine, or returns a condition that says why it can't start yet. */
  #start(local: LocalMachine, machine: Machine, cluster: Cluster): Instance | Condition {
    const { name, namespace = '' } = machine.metadata;
    const { dataSecretName } = machine.spec.bootstrap;
    const moved = this.#takeOver(local, machine);
    if (moved) return moved;
    if (isDeleting(machine)) return notReady('Deleting');
    if (local.spec?.providerID) return notReady('MachineNotFound', 'It was booted elsewhere. See --machines-in.');
    const balancer = this.#clusters.balancerOf(cluster);
    if (!balancer || !cluster.status?.initialization?.infrastructureProvisioned) {
      return notReady('WaitingForClusterInfrastructure', `Cluster ${cluster.metadata.name} has no ready LocalCluster`);
    }
    if (local.spec?.behaviors?.includes('RequireVersion') && machine.spec.version === undefined) {
      return notReady('ImageLookupFailed', 'The Machine has no spec.version to choose an image by');
    }
    if (dataSecretName === undefined) return notReady('WaitingForBootstrapData');
    const secret = this.#stores.secrets.get(namespace, dataSecretName);
    const bootstrapData = secretText(secret, 'value');
    if (bootstrapData === undefined) {
      return notReady('WaitingForBootstrapData', `Secret ${dataSecretName} does not exist or has no key "value"`);
    }
    const localCluster = referenced(this.#stores.localClusters, cluster, cluster.spec?.infrastructureRef);
    return this.#instances.start(local.metadata.uid, {
      name,
      namespace,
      spec: local.spec,
      bootstrapData,
      version: machine.spec.version,
      isControlPlane: isControlPlane(machine),
      privateNetwork: localCluster?.spec?.privateNetwork ?? false,
      balancer,
      apiPort: cluster.spec?.clusterNetwork?.apiServerPort ?? API_PORT,
      onBootEnded: () => this.#stores.changes.emit('change', namespace),
    });
  }

  async #report(seen: LocalMachine, { state, address, providerID }: Instance, cluster: Cluster): Promise<Outcome> {
    if (state.kind === 'booting') return this.#setReady(seen, notReady('Booting'));
    if (state.kind === 'failed') return this.#setReady(seen, notReady('BootFailed', state.cause));
    const store = this.#stores.localMachines;
    const behaviors = seen.spec?.behaviors ?? [];
    const addresses = reportedAddresses(behaviors, address);
    if (behaviors.includes('WaitForNode') && !seen.spec?.providerID && !(await this.#hasNode(cluster, address))) {
      const waiting = notReady('WaitingForNode', `No Node has the address ${address}`);
      await store.setStatus(seen, { addresses, conditions: withConditions(seen, waiting) });
      return { againInMs: NODE_RETRY_MS };
    }
    const local = seen.spec?.providerID === providerID ? seen : await store.patch(seen, { spec: { providerID } });
    await store.setStatus(local, {
      initialization: { provisioned: true },
      addresses,
      conditions: withConditions(local, condition('Ready', true, 'Ready')),
    });
    return undefined;
  }

  async #hasNode(cluster: Cluster, address: string): Promise<boolean> {
    const nodes = await new Workloads(this.#stores).use(cluster, (workload) => workload.list(NODES)).catch(() => []);
    return nodes.some(({ status }) => status?.addresses?.some((each) => each.address === address));
  }

  async #setReady(local: LocalMachine, ready: Condition): Promise<undefined> {
    await this.#stores.localMachines.setStatus(local, { conditions: withConditions(local, ready) });
  }
}
