import type { Cluster, Machine } from '../../../lib/api/cluster-api.ts';
import { isDeleting, secretText, type Condition } from '../../../lib/kube/objects.ts';
import { condition, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { isPaused } from '../control/ownership.ts';
import { clusterOf, ownerIn, type Stores } from '../control/stores.ts';
import { PROVIDER_FINALIZER, type LocalMachine } from './api.ts';
import type { Fleet, Instance } from './fleet.ts';
import { API_PORT, type LocalClusters } from './local-cluster.ts';

const notReady = (reason: string, message?: string): Condition => condition('Ready', false, reason, message);

/** Boots a machine for each LocalMachine, once, and stops it when the LocalMachine goes. */
export class LocalMachines {
  readonly #stores: Stores;
  readonly #fleet: Fleet;
  readonly #clusters: LocalClusters;

  constructor(stores: Stores, fleet: Fleet, clusters: LocalClusters) {
    this.#stores = stores;
    this.#fleet = fleet;
    this.#clusters = clusters;
    // For a LocalMachine whose finalizer a person took off.
    stores.localMachines.on('gone', ({ metadata }) => void fleet.stop(metadata.uid));
  }

  async reconcile(seen: LocalMachine): Promise<Outcome> {
    const store = this.#stores.localMachines;
    const machine = ownerIn(this.#stores.machines, seen);
    const cluster = machine && clusterOf(this.#stores, machine);
    const running = this.#fleet.find(seen.metadata.uid);
    if (isPaused(cluster, seen)) return;
    if (isDeleting(seen)) {
      await this.#fleet.stop(seen.metadata.uid);
      await store.removeFinalizer(seen, PROVIDER_FINALIZER);
      return;
    }
    if (!machine || !cluster) return;
    if (isDeleting(machine)) running?.balancer.retire(running.address);
    const local = await store.addFinalizer(seen, PROVIDER_FINALIZER);
    const started = running ?? this.#start(local, machine, cluster);
    if ('state' in started) await this.#report(local, started);
    else await this.#setReady(local, started);
    return undefined;
  }

  /** Gives the reason if it can't start yet. */
  #start(local: LocalMachine, machine: Machine, cluster: Cluster): Instance | Condition {
    const { name, namespace = '' } = machine.metadata;
    const { dataSecretName } = machine.spec.bootstrap;
    if (isDeleting(machine)) return notReady('Deleting');
    const balancer = this.#clusters.balancerOf(cluster);
    if (!balancer || !cluster.status?.initialization?.infrastructureProvisioned) {
      return notReady('WaitingForClusterInfrastructure', `Cluster ${cluster.metadata.name} has no ready LocalCluster`);
    }
    if (dataSecretName === undefined) return notReady('WaitingForBootstrapData');
    const secret = this.#stores.secrets.get(namespace, dataSecretName);
    const bootstrapData = secretText(secret, 'value');
    if (bootstrapData === undefined) {
      return notReady('WaitingForBootstrapData', `Secret ${dataSecretName} does not exist or has no key "value"`);
    }
    return this.#fleet.start(local.metadata.uid, {
      name,
      namespace,
      spec: local.spec,
      bootstrapData,
      balancer,
      apiPort: cluster.spec?.clusterNetwork?.apiServerPort ?? API_PORT,
      onBootEnded: () => this.#stores.changes.emit('change', namespace),
    });
  }

  async #report(seen: LocalMachine, { state, address, providerID }: Instance): Promise<void> {
    if (state.kind === 'booting') return this.#setReady(seen, notReady('Booting'));
    if (state.kind === 'failed') return this.#setReady(seen, notReady('BootFailed', state.cause));
    const store = this.#stores.localMachines;
    const local = seen.spec?.providerID === providerID ? seen : await store.patch(seen, { spec: { providerID } });
    await store.setStatus(local, {
      initialization: { provisioned: true },
      addresses: [{ type: 'InternalIP', address }],
      conditions: withConditions(local, condition('Ready', true, 'Ready')),
    });
  }

  async #setReady(local: LocalMachine, ready: Condition): Promise<void> {
    await this.#stores.localMachines.setStatus(local, { conditions: withConditions(local, ready) });
  }
}
