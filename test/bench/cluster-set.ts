import { fork } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { follow } from '../../lib/kube/follow.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';
import { TO } from '../../tools/sandbox/demo/versions.ts';
import { layout, sandboxEnv, sandboxProcesses } from '../../tools/sandbox/sandbox.ts';
import { PORTS } from '../../tools/sandbox/network.ts';
import { exampleObjects } from '../support/objects/manifests.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';
import { cpuSeconds, secondsOf, sum } from './usage.ts';
import { note } from './report.ts';

/**
 * Copies of the stacked example, each in a namespace of its own, under Quorate or the KubeadmControlPlane controller.
 */

const AT_ONCE = 8;
const STALL_MS = 5 * 60_000;
const FIRST_WORKER_SLOT = 3;
const PEER = 'kubeadm-control-plane-manager';
const GROUPS = {
  operator: ['worker', 'watcher', 'webhook', 'redis', PEER],
  controller: ['worker', 'watcher', PEER],
  workers: ['worker'],
  management: ['kube-apiserver', 'etcd', 'kube-controller-manager'],
  clusterApi: ['supervisor', 'core-manager', 'kubeadm-bootstrap-manager', 'relay'],
};

export const requestsIn = (cost) => cost.managementRequests + cost.workloadRequests;

/** A change of spec that replaces nothing, and gives one step for each Machine. */
export const relabel = (value) => ({ machineTemplate: { metadata: { labels: { edition: value } } } });

export class ClusterSet {
  names = [];
  sandbox;
  kube;
  #kind;
  #provider;
  #stalled = false;
  #latest = new Map();
  #stop = new AbortController();

  /** `peer` picks the KubeadmControlPlane. Without `simulated`, the machines are the sandbox's real ones. */
  static async up({ peer = false, simulated = true, clusterApi, probeSeconds = 10, auditReads }) {
    const clusterSet = new ClusterSet();
    clusterSet.#kind = peer ? KUBEADM_CONTROL_PLANES : CONTROL_PLANES;
    clusterSet.sandbox = new TestSandbox({ clusterApi, probeSeconds });
    await clusterSet.sandbox.up({ withOperator: !peer, withProvider: !simulated, auditReads });
    const paths = layout(clusterSet.sandbox.dir);
    // Stop the processes that have nothing to do here, because they would still watch every Cluster.
    for (const pid of peer ? [] : [PEER, 'dashboard'].flatMap((role) => clusterSet.sandbox.pids(role)))
      process.kill(pid, 'SIGSTOP');
    clusterSet.kube = new KubeClient(loadKubeConfig(paths.kubeconfig), { agent: 'bench', timeoutMs: 60_000 });
    const onChange = (object) => clusterSet.#latest.set(object.metadata.name, object);
    const follower = { onChange, onList: (objects) => objects.forEach(onChange), onDelete() {}, onError() {} };
    void follow(clusterSet.kube, clusterSet.#kind, {}, follower, clusterSet.#stop.signal);
    if (!simulated) return clusterSet;
    const log = openSync(paths.log('provider'), 'a');
    const options = { stdio: ['ignore', log, log, 'ipc'] };
    clusterSet.#provider = fork(join(import.meta.dirname, 'cloud/provider.ts'), [paths.dir], options);
    await clusterSet.#counts('first');
    return clusterSet;
  }

  async [Symbol.asyncDispose]() {
    this.#stop.abort();
    this.#provider?.kill('SIGKILL');
    await this.sandbox.down({ keepFiles: this.#stalled });
  }

  async create(count) {
    const names = Array.from({ length: count }, (_, index) => `c${this.names.length + index}`);
    this.names.push(...names);
    await this.#inTurn(names, async (name) => {
      await this.kube.create(resource('v1', 'Namespace'), { metadata: { name } });
      for (const { apiVersion, kind, metadata, spec } of exampleObjects('stacked-etcd', name)) {
        const { kind: ownKind, apiVersion: ownVersion } = this.#kind;
        if (kind === 'Cluster')
          Object.assign(spec.controlPlaneRef, { apiGroup: ownVersion.split('/')[0], kind: ownKind });
        const target = kind === CONTROL_PLANES.kind ? this.#kind : resource(apiVersion, kind);
        await this.kube.create(target, { metadata: { ...metadata, namespace: name }, spec });
      }
    });
  }

  /** Patches each control plane's spec, and waits until all have carried it out. */
  edit(spec, names = this.names) {
    return this.#inTurn(names, async (name) => {
      const written = await this.kube.patch(this.#kind, { namespace: name, name }, { spec });
      while (!(this.#latest.get(name)?.metadata.generation >= written.metadata.generation)) await sleep(5);
    });
  }

  /** Prints the cost of both together, and gives it. */
  async createAndUpgrade(count, by) {
    let creation;
    const cost = await this.costOf(async () => {
      creation = await secondsOf(() => this.create(count));
      await this.edit({ version: TO.kubernetes });
    });
    note`${by}, ${count} clusters: ${cost.seconds} s, of which ${creation} s to create them`;
    note`  CPU: the operator ${cost.operator} s, the management cluster ${cost.management} s, Cluster API ${cost.clusterApi} s, the machines ${cost.machines} s`;
    note`  Requests for each cluster: ${cost.managementRequests / count} to the management cluster, ${cost.workloadRequests / count} to its own API, ${cost.etcdCalls / count} to etcd`;
    return cost;
  }

  /** The number of reconciles that all workers have run so far. */
  async reconciles() {
    return total(await this.workerMetrics(), 'quorate_passes_total');
  }

  /** The texts of all workers, one after the other. */
  async workerMetrics() {
    const { hostname } = new URL(sandboxEnv(this.sandbox.dir).QUORATE_DASHBOARD_URL);
    const scrape = async (_, index) => {
      const url = `http://${hostname}:${PORTS.metrics + FIRST_WORKER_SLOT + index}/metrics`;
      return (await fetch(url, { signal: AbortSignal.timeout(10_000) })).text();
    };
    return (await Promise.all(this.sandbox.pids('worker').map(scrape))).join('\n');
  }

  /** How many requests the workload clusters have had, by client, method and resource. */
  async workloadRequests() {
    return (await this.#counts()).workloadByKind;
  }

  /** The control plane, unless it has reached its spec. */
  unfinished(name) {
    return this.#isDone(name) ? undefined : this.#latest.get(name);
  }

  /** CPU seconds and requests so far. Those to the management cluster are from every client. */
  async usage() {
    const processes = sandboxProcesses(this.sandbox.dir).filter(({ machine }) => machine === null);
    const cpu = (roles) => sum(processes.filter(({ role }) => roles.includes(role)).map(({ pid }) => cpuSeconds(pid)));
    const { workload, etcd } = await this.#counts();
    return {
      ...Object.fromEntries(Object.entries(GROUPS).map(([group, roles]) => [group, cpu(roles)])),
      machines: cpuSeconds(this.#provider.pid),
      seconds: performance.now() / 1000,
      managementRequests: total(await this.sandbox.kubectl('get', '--raw', '/metrics'), 'apiserver_request_total'),
      workloadRequests: workload,
      etcdCalls: etcd,
    };
  }

  async costOf(work) {
    const before = await this.usage();
    await work();
    return Object.fromEntries(Object.entries(await this.usage()).map(([key, now]) => [key, now - before[key]]));
  }

  /** Ends the provider and its machines, and gives a snapshot of the first cluster. */
  async endSimulation() {
    this.#stop.abort();
    this.#provider.send('snapshot');
    const [snapshot] = await once(this.#provider, 'message', { signal: AbortSignal.timeout(60_000) });
    this.#provider.kill('SIGKILL');
    return snapshot;
  }

  async #counts(first?) {
    if (!first) this.#provider.send('counts');
    return (await once(this.#provider, 'message', { signal: AbortSignal.timeout(60_000) }))[0];
  }

  async #inTurn(names, change) {
    const left = names.values();
    const work = async () => {
      for (const name of left) await change(name);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    for (let [seen, since] = [undefined, 0]; ; await sleep(names.length > 1 ? 200 : 10)) {
      const waiting = names.filter((name) => !this.#isDone(name)).map((name) => this.#latest.get(name));
      if (waiting.length === 0) return;
      const progress = waiting.map((object) => [object?.status?.replicas, object?.status?.upToDateReplicas]).join();
      if (progress !== seen) [seen, since] = [progress, Date.now()];
      this.#stalled = Date.now() - since > STALL_MS;
      if (this.#stalled) throw new Error(`Stalled: ${JSON.stringify(waiting[0]?.status)}`);
    }
  }

  #isDone(name) {
    const object = this.#latest.get(name);
    const { metadata, spec, status } = object ?? {};
    if (!status || status.observedGeneration !== metadata.generation) return false;
    const counts = [status.replicas, status.readyReplicas, status.upToDateReplicas];
    const settled = this.#kind === KUBEADM_CONTROL_PLANES || findCondition(object, 'Settled')?.status === 'True';
    return settled && status.version === spec.version && counts.every((count) => count === spec.replicas);
  }
}

function total(metrics, name) {
  return sum([...metrics.matchAll(new RegExp(`^${name}\\{.* (\\S+)$`, 'gm'))].map(([, count]) => Number(count)));
}
