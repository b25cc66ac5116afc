import type { Cluster } from '../../../lib/api/cluster-api.ts';
import { secretName } from '../../../lib/api/names.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { secretText } from '../../../lib/kube/objects.ts';
import type { Stores } from '../control/stores.ts';

export interface StandIn {
  stores: Stores;
  workloads: Workloads;
  /** Whether Nodes have a kubelet that runs containers. */
  realMachines: boolean;
}

/** Reaches a workload cluster as Cluster API does: with its kubeconfig Secret, through its load balancer. */
export class Workloads {
  readonly #stores: Stores;

  constructor(stores: Stores) {
    this.#stores = stores;
  }

  /** Opens a new connection each time, so that no caller is stuck with an API server that is being removed. */
  async use<T>({ metadata }: Cluster, work: (workload: KubeClient) => Promise<T>): Promise<T> {
    const name = secretName(metadata.name, 'kubeconfig');
    const kubeconfig = secretText(this.#stores.secrets.get(metadata.namespace, name), 'value');
    if (kubeconfig === undefined) throw new Error(`Secret ${name} does not exist`);
    const config = parseKubeConfig(kubeconfig);
    try {
      return await work(new KubeClient(config, { agent: 'sandbox', timeoutMs: 5000 }));
    } finally {
      config.close();
    }
  }
}
