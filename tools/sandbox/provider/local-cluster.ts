import type { Cluster } from '../../../lib/api/cluster-api.ts';
import { explain } from '../../../lib/process/errors.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { condition, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { hasMovedAway, isPaused } from '../control/ownership.ts';
import { ownerIn, referenced, type Stores } from '../control/stores.ts';
import { PROVIDER_FINALIZER, type LocalCluster } from '../crds/provider.ts';
import type { Target } from './backend.ts';
import type { Balancer } from './balancer.ts';

export const API_PORT = 6443;

/** The key is the LocalCluster's `namespace/name`, because its UID changes in a `clusterctl move`. */
export type Balancers = Map<string, Balancer>;

type Listen = (endpoint: Target) => Promise<Balancer>;

const keyOf = ({ metadata }: LocalCluster): string => `${metadata.namespace}/${metadata.name}`;

/** Gives each LocalCluster a load balancer. */
export class LocalClusters {
  readonly #stores: Stores;
  readonly #nextAddress: () => string;
  readonly #hosts = new Map<string | undefined, string>();
  /** The last address of each LocalCluster's name. One that is recovered from a backup asks for it again. */
  readonly #formerHosts = new Map<string, string>();
  readonly #balancers: Balancers;
  readonly #listen: Listen;

  constructor(stores: Stores, balancers: Balancers, nextAddress: () => string, listen: Listen) {
    this.#listen = listen;
    this.#balancers = balancers;
    this.#stores = stores;
    this.#nextAddress = nextAddress;
    stores.localClusters.on('gone', (gone) => this.#close(gone));
  }

  balancerOf(cluster: Cluster): Balancer | undefined {
    const local = referenced(this.#stores.localClusters, cluster, cluster.spec?.infrastructureRef);
    return local && this.#balancers.get(keyOf(local));
  }

  async reconcile(seen: LocalCluster): Promise<Outcome> {
    const store = this.#stores.localClusters;
    const cluster = ownerIn(this.#stores.clusters, seen);
    if (isPaused(cluster, seen)) return;
    if (isDeleting(seen)) {
      this.#close(seen);
      await store.removeFinalizer(seen, PROVIDER_FINALIZER);
      return;
    }
    if (!cluster) return;
    let local = await store.addFinalizer(seen, PROVIDER_FINALIZER);
    const { endpoint } = await this.#open(local);
    const stated = local.spec?.controlPlaneEndpoint;
    if (stated?.host !== endpoint.host || stated.port !== endpoint.port) {
      local = await store.patch(local, { spec: { controlPlaneEndpoint: endpoint } });
    }
    await store.setStatus(local, {
      initialization: { provisioned: true },
      failureDomains: local.spec?.failureDomains,
      conditions: withConditions(local, condition('Ready', true, 'Ready')),
    });
    return undefined;
  }

  async #open(local: LocalCluster): Promise<Balancer> {
    const open = this.#balancers.get(keyOf(local));
    if (open) return open;
    const { uid } = local.metadata;
    const former = this.#formerHosts.get(keyOf(local));
    const reclaimed = former === local.spec?.controlPlaneEndpoint?.host ? former : undefined;
    const host = this.#hosts.get(uid) ?? reclaimed ?? this.#nextAddress();
    this.#hosts.set(uid, host);
    this.#formerHosts.set(keyOf(local), host);
    try {
      const balancer = await this.#listen({ host, port: API_PORT });
      this.#balancers.set(keyOf(local), balancer);
      return balancer;
    } catch (error) {
      const failed = condition('Ready', false, 'LoadBalancerFailed', explain(error));
      await this.#stores.localClusters.setStatus(local, { conditions: withConditions(local, failed) });
      throw error;
    }
  }

  #close(local: LocalCluster): void {
    this.#hosts.delete(local.metadata.uid);
    if (hasMovedAway(local)) return;
    this.#balancers.get(keyOf(local))?.close();
    this.#balancers.delete(keyOf(local));
  }
}
