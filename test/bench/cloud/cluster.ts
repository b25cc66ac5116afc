import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import * as model from '../../../tools/model/etcd.ts';
import { changeServer, serverOf } from '../../../tools/model/state.ts';
import { EtcdRefusal } from '../../../lib/etcd/api.ts';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { CONFIG_MAPS, NODES } from '../../../lib/kube/resources.ts';
import { parseClusterConfiguration } from '../../../lib/kubeadm/cluster-configuration.ts';
import { parseCloudConfig } from '../../../tools/sandbox/machine/cloud-init/cloud-config.ts';
import { installClusterObjects } from '../../../tools/sandbox/machine/kubeadm/cluster-objects.ts';
import * as kubeadm from '../../../tools/sandbox/machine/node/configuration.ts';
import { KUBEADM_CONFIG } from '../../../tools/sandbox/machine/node/plan.ts';
import { registerNode, registerPod } from '../../../tools/sandbox/machine/kubelet/registration.ts';
import { createEndpoint } from './endpoint.ts';
import { Objects } from './objects.ts';
import { toRealSize } from './real-size.ts';

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const ETCD_VERSION = '3.6.5';
const KUBELET_PORT = 10_250;
const JOIN_RETRY_MS = 250;
const ELECTION_MS = 1000;

/** A cluster with stacked etcd, in memory. To the sandbox's provider it is the load balancer. */
export class SimulatedCluster {
  objects = new Objects();
  endpoint;
  #state = { serial: 0, servers: [], etcds: [], now: 0 };
  #listener;
  #api;
  #authorities;
  /** The open connections to each machine's member, and how the member has died, if it has. */
  #connections = new Map();
  #deaths = new Map();
  #askedAt = new Map();
  #longestSilence = 0;

  static async listen(endpoint) {
    const cluster = Object.assign(new SimulatedCluster(), { endpoint });
    const accept = (socket) => (cluster.#api ? cluster.#api.emit('connection', socket) : socket.resetAndDestroy());
    cluster.#listener = createServer({ noDelay: true }, accept).listen(endpoint.port, endpoint.host);
    await once(cluster.#listener, 'listening');
    return cluster;
  }

  static async from({ endpoint, state, objects, authorities }) {
    const cluster = await SimulatedCluster.listen(endpoint);
    cluster.objects.load(objects);
    cluster.#state = state;
    cluster.#api = await createEndpoint(cluster, authorities);
    return cluster;
  }

  snapshot() {
    const { endpoint, objects } = this;
    return { endpoint, state: this.#state, objects: objects.all(), authorities: this.#authorities };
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

  /** Gives false if the member will not answer on this connection. */
  connectMember(machine, socket) {
    const open = this.#connections.get(machine) ?? new Set();
    this.#connections.set(machine, open.add(socket));
    socket.once('close', () => open.delete(socket));
    if (this.#deaths.get(machine) === 'refuses') socket.destroy(new Error('connect: connection refused'));
    return !this.#deaths.has(machine);
  }

  /** A member at random exits, and `refuses` connections, or `freezes`. Its Pod goes on looking ready. */
  killMember(how) {
    const { servers } = this.#state;
    const server = servers[Math.floor(Math.random() * servers.length)];
    changeServer(this.#state, server, { outage: 'etcd' });
    this.#deaths.set(server.machine, how);
    for (const socket of this.#connections.get(server.machine) ?? []) socket[how === 'refuses' ? 'destroy' : 'cork']();
    setTimeout(() => {
      const elections = [];
      model.etcdTransitions(this.#state, elections);
      for (const { run } of elections) run();
    }, ELECTION_MS);
    return server.machine;
  }

  noteCall(machine) {
    this.#longestSilence = Math.max(this.#longestSilence, Date.now() - (this.#askedAt.get(machine) ?? Infinity));
    this.#askedAt.set(machine, Date.now());
  }

  /** The longest time in ms for which a member has had no call, of those that have ended since the last call or go on. */
  takeLongestSilence() {
    const ongoing = this.#state.servers.map(({ machine }) => Date.now() - (this.#askedAt.get(machine) ?? 0));
    const longest = Math.max(this.#longestSilence, ...ongoing);
    this.#longestSilence = 0;
    return longest;
  }

  reportNodes() {
    const lastHeartbeatTime = new Date().toISOString();
    for (const { metadata, status } of this.objects.list(NODES)) {
      const conditions = status.conditions.map((condition) => ({ ...condition, lastHeartbeatTime }));
      this.objects.patch(NODES, metadata, { status: { conditions } });
    }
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
    if (init) await installClusterObjects(this.objects, plan);
    for (const object of this.objects.all()) {
      const isOwn = init || [object.metadata.name, object.spec?.nodeName].includes(name);
      if (isOwn) this.objects.patch(object, object.metadata, toRealSize(object));
    }
    if (!init) return;
    this.#authorities = { cluster: pair('/pki/ca'), etcd: pair('/pki/etcd/ca'), issuedAt: Date.now() };
    this.#api = await createEndpoint(this, this.#authorities);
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
