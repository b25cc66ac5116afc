import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { GROUP, LABEL } from '../../../lib/api/names.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { NODES, SECRETS } from '../../../lib/kube/resources.ts';
import { INFRASTRUCTURE_GROUP, LOCAL_MACHINES } from '../../../tools/sandbox/crds/provider.ts';

export const CLUSTER = 'demo';
export const CONTROL_PLANE_LABEL = { [LABEL.controlPlane]: '' };
export const PRE_DRAIN = 'pre-drain.delete.hook.machine.cluster.x-k8s.io/test';
export const PRE_TERMINATE = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/test';

const infrastructure = (kind, name) => ({ apiGroup: INFRASTRUCTURE_GROUP, kind, name });

/**
 * The cluster of one contract case, in which the test acts as the control-plane provider. A subclass adds what the
 * management API can't do: it boots machines, registers Nodes, and waits for the controllers.
 */
export class ContractCluster {
  kube;
  namespace;
  #controlPlane;

  constructor(kube, namespace) {
    this.kube = kube;
    this.namespace = namespace;
  }

  key(name) {
    return { namespace: this.namespace, name };
  }

  get(resource, name = CLUSTER) {
    return this.kube.get(resource, this.key(name));
  }

  patch(resource, name, patch, subresource?) {
    return this.kube.patch(resource, this.key(name), patch, subresource);
  }

  delete(resource, name = CLUSTER) {
    return this.kube.delete(resource, this.key(name));
  }

  annotate(machine, annotations) {
    return this.patch(MACHINES, machine, { metadata: { annotations } });
  }

  setInitialized(controlPlaneInitialized) {
    return this.patch(CONTROL_PLANES, CLUSTER, { status: { initialization: { controlPlaneInitialized } } }, 'status');
  }

  async hasNode(machine) {
    return (await this.kube.list(NODES)).some(({ metadata }) => metadata.name === this.nodeName(machine));
  }

  async create() {
    const machineTemplate = { spec: { infrastructureRef: infrastructure('LocalMachineTemplate', CLUSTER) } };
    this.#controlPlane = await this.kube.create(CONTROL_PLANES, {
      metadata: { ...this.key(CLUSTER), finalizers: ['example.com/keep'] },
      spec: { version: 'v1.34.3', machineTemplate },
    });
    await this.kube.create(CLUSTERS, {
      metadata: { ...this.key(CLUSTER), finalizers: ['cluster.cluster.x-k8s.io'] },
      spec: {
        controlPlaneRef: { apiGroup: GROUP, kind: CONTROL_PLANES.kind, name: CLUSTER },
        infrastructureRef: infrastructure('LocalCluster', CLUSTER),
      },
    });
    return this;
  }

  /** The machine runs no program. Its `boot` is one that `succeeds`, `fails`, `hangs`, or `waits` for `finishBoot`. */
  async addMachine(name, { boot = 'succeeds', ...metadata } = {}) {
    const { data, spec } = this.bootThat(boot);
    const labels = { [LABEL.clusterName]: CLUSTER };
    await this.kube.create(SECRETS, { metadata: { ...this.key(name), labels }, stringData: { value: data } });
    await this.#createMachine(name, metadata, { dataSecretName: name }, spec);
  }

  async addMachineWithNode(name, metadata?) {
    await this.addMachine(name, metadata);
    await this.registerNode(name);
    await this.until(async () => (await this.get(MACHINES, name)).status?.nodeRef);
  }

  /** Adds a control-plane Machine that gets its bootstrap data from a KubeadmConfig, and never finishes its boot. */
  async addKubeadmMachine(name) {
    await this.kube.create(KUBEADM_CONFIGS, {
      metadata: { ...this.key(name), ownerReferences: [ownerReference(this.#controlPlane)] },
      spec: { preKubeadmCommands: ['true'] },
    });
    const configRef = { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: KUBEADM_CONFIGS.kind, name };
    await this.#createMachine(name, { labels: CONTROL_PLANE_LABEL }, { configRef }, this.bootThat('hangs').spec);
  }

  async #createMachine(name, metadata, bootstrap, spec) {
    const ownerReferences = [ownerReference(this.#controlPlane)];
    await this.kube.create(LOCAL_MACHINES, { metadata: { ...this.key(name), ownerReferences }, spec });
    const infrastructureRef = infrastructure(LOCAL_MACHINES.kind, name);
    await this.kube.create(MACHINES, {
      metadata: { ...this.key(name), ownerReferences: [ownerReference(this.#controlPlane, 'controller')], ...metadata },
      spec: { clusterName: CLUSTER, version: 'v1.34.3', bootstrap, infrastructureRef },
    });
  }
}
