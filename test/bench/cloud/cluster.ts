import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import * as model from '../../../tools/model/etcd.ts';
import { serverOf } from '../../../tools/model/state.ts';
import { EtcdRefusal } from '../../../lib/etcd/api.ts';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { parseClusterConfiguration } from '../../../lib/kubeadm/cluster-configuration.ts';
import { parseCloudConfig } from '../../../tools/sandbox/machine/cloud-init/cloud-config.ts';
import { installClusterObjects } from '../../../tools/sandbox/machine/kubeadm/cluster-objects.ts';
import * as kubeadm from '../../../tools/sandbox/machine/node/configuration.ts';
import { KUBEADM_CONFIG } from '../../../tools/sandbox/machine/node/plan.ts';
import { registerNode, registerPod } from '../../../tools/sandbox/machine/kubelet/registration.ts';
import { createEndpoint } from './endpoint.ts';
import { Objects } from './objects.ts';

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const ETCD_VERSION = '3.6.5';
const KUBELET_PORT = 10_250;
const JOIN_RETRY_MS = 250;

/** A cluster with stacked etcd, in memory. To the sandbox's provider it is the load balancer. */
export class SimulatedCluster {
  objects = new Objects();
  endpoint;
  #state = { serial: 0, servers: [], etcds: [], now: 0 };
  #listener;
  #api;

  static async listen(endpoint) {
    const cluster = Object.assign(new SimulatedCluster(), { endpoint });
    const accept = (socket) => (cluster.#api ? cluster.#api.emit('connection', socket) : socket.resetAndDestroy());
    cluster.#listener = createServer({ noDelay: true }, accept).listen(endpoint.port, endpoint.host);
    await once(cluster.#listener, 'listening');
    return cluster;
  }

  /** There is no backend to take out. */
  retire() {}

  close() {
    this.#listener.close();
  }

  runs(machine) {
    return serverOf(this.#state, machine) !== undefined;
  }

  memberOn(machine) {
    this.#state.now = Date.now();
    return model.memberOn(this.#state, serverOf(this.#state, machine));
  }

  /** Does what the bootstrap data would have kubeadm do. Nothing takes time but etcd's own rules. */
  async boot({ name, address, providerID, bootstrapData }) {
    const { files } = parseCloudConfig(bootstrapData.slice(bootstrapData.indexOf('#cloud-config')));
    const file = (ending) => files.find(({ path }) => path.endsWith(ending))?.content.toString();
    const pair = (stem) => ({ cert: file(`${stem}.crt`), key: file(`${stem}.key`) });
    const init = file('/kubeadm.yaml');
    const document = init
      ? kubeadm.documentOf(init, 'ClusterConfiguration')
      : parseClusterConfiguration(this.objects.require(CONFIG_MAPS, KUBEADM_CONFIG).data.ClusterConfiguration);
    const node = kubeadm.settingsOf(kubeadm.InitSettings, kubeadm.documentOf(init ?? '', 'InitConfiguration'));
    const cluster = kubeadm.settingsOf(kubeadm.ClusterSettings, document);
    const endpoint = `${this.endpoint.host}:${this.endpoint.port}`;
    const plan = { nodeName: name, node, document, cluster, endpoint, admin: { caCert: file('/pki/ca.crt') } };

    const server = { machine: name, address, version: ETCD_VERSION };
    Object.assign(this.#state, { servers: [...this.#state.servers, server], now: Date.now() });
    if (init) model.startCluster(this.#state, server);
    else await this.#join(server);
    const machine = { address, options: { providerID } };
    const registered = await registerNode(machine, plan, this.objects, KUBELET_PORT);
    for (const component of COMPONENTS) {
      await registerPod(machine, this.objects, registered, { component, image: name });
    }
    if (!init) return;
    await installClusterObjects(this.objects, plan);
    this.#api = await createEndpoint(this, { cluster: pair('/pki/ca'), etcd: pair('/pki/etcd/ca') });
  }

  halt(machine) {
    this.#state.servers = this.#state.servers.filter((server) => server.machine !== machine);
  }

  async #join(server) {
    while (!this.#addLearner(server)) await sleep(JOIN_RETRY_MS);
    const [etcd] = this.#state.etcds;
    const learner = etcd.members.at(-1);
    model.startLearner(this.#state, server, etcd, learner);
    model.changeMember(this.#state, learner.id, { caughtUp: true, learner: false });
  }

  #addLearner({ address }) {
    const leader = model.leaderOf(this.#state, this.#state.etcds[0]);
    if (!leader) throw new Error('etcd has no leader: a machine went before its member');
    try {
      model.addLearner(this.memberOn(leader.name), peerUrl(address));
      return true;
    } catch (error) {
      if (error instanceof EtcdRefusal) return false;
      throw error;
    }
  }
}
