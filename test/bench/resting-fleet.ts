import { fork, type ChildProcess } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { NAMESPACE, operatorService } from '../../tools/sandbox/management/operator.ts';
import { networkOf } from '../../tools/sandbox/network.ts';
import { launch } from '../../tools/sandbox/processes/launch.ts';
import { layout, sandboxEnv } from '../../tools/sandbox/sandbox.ts';
import { managementEtcd } from './cloud/management-etcd.ts';
import { ClusterSet } from './cluster-set.ts';
import { ask } from './messages.ts';
import { secondsOf } from './usage.ts';

/**
 * Many settled clusters, made as copies of one that the operator has created. Only the API server, its etcd, Redis and
 * Quorate run. Cluster API and the provider would have nothing to do, and are stopped.
 */

// A cluster takes about five of a process's open files.
const CLUSTERS_PER_PROCESS = 2500;
// Long enough for the steps that follow a creation.
const CALM_MS = 2000;
const SIGNALS = ['SIGINT', 'SIGTERM'];

export class RestingFleet {
  /** Cluster `c7` has the index 7. */
  indexes;
  clusterSet;
  paths;
  redis;
  /** The watcher and the workers, once they have been started. */
  services: { role: string; name: string; child: ChildProcess }[] = [];
  #clouds = [];
  // The sandbox's supervisor is stopped, and can't do this.
  #onSignal = () => void this[Symbol.asyncDispose]().finally(() => process.exit(1));

  /** Gives the seconds that the copies took. */
  async create(count, { auditReads }) {
    this.clusterSet = await ClusterSet.up({ auditReads });
    for (const signal of SIGNALS) process.on(signal, this.#onSignal);
    const { sandbox } = this.clusterSet;
    this.paths = layout(sandbox.dir);
    this.redis = new Redis(sandboxEnv(sandbox.dir).QUORATE_REDIS_URL, { maxRetriesPerRequest: null });
    await this.clusterSet.create(1);
    await sleep(CALM_MS);
    const workload = await this.clusterSet.endSimulation();
    const signal = (name, ...roles) =>
      roles.flatMap((role) => sandbox.pids(role)).map((pid) => process.kill(pid, name));
    signal('SIGSTOP', 'supervisor');
    signal('SIGKILL', 'watcher', 'worker', 'dashboard', 'kube-controller-manager');
    const [name] = this.clusterSet.names;
    const original = { name, objects: await this.#takeObjects(name), workload };
    await this.redis.flushall();

    this.indexes = Array.from({ length: count }, (_, index) => index + 1);
    const length = Math.max(2, Math.ceil(count / CLUSTERS_PER_PROCESS));
    this.#clouds = Array.from({ length }, () => fork(join(import.meta.dirname, 'cloud/copies.ts'), [sandbox.dir]));
    const shareOf = (n) => this.indexes.filter((index) => index % length === n);
    return secondsOf(() => Promise.all(this.#clouds.map((cloud, n) => ask(cloud, 'create', original, shareOf(n)))));
  }

  /** Starts a watcher and workers that know nothing yet. */
  startOperator({ workers, probeSeconds }) {
    const { paths } = this;
    const [network] = networkOf(paths);
    const start = (role, slot, flags, name = role) => {
      const spec = operatorService({ paths, network }, sandboxEnv(paths.dir).QUORATE_REDIS_URL, role, slot, flags);
      const args = ['--import', join(import.meta.dirname, 'profiler.ts'), ...spec.args];
      const place = { machine: null, address: network.host, cwd: paths.state, logFile: paths.log(name) };
      this.services.push({ role, name, child: launch(paths, { ...spec, ...place, args, ipc: true }) });
    };
    start('watcher', 1, { lease: `${NAMESPACE}/quorate-watcher`, 'lease-identity': 'watcher' });
    const flags = probeSeconds ? { 'probe-seconds': probeSeconds } : {};
    for (let n = 1; n <= workers; n++) start('worker', 2 + n, flags, `worker-${n}`);
  }

  get cloudPids() {
    return this.#clouds.map(({ pid }) => pid);
  }

  /** Calls a function of `cloud/copies.ts` in each process that runs clusters. */
  async askClouds(name, ...args) {
    return (await Promise.all(this.#clouds.map((cloud) => ask(cloud, name, ...args)))).flat();
  }

  /** Calls a function of `profiler.ts` in each service, with a file in `dir` for it to write. */
  askServices(call, dir, ending) {
    mkdirSync(dir, { recursive: true });
    return Promise.all(this.services.map(({ name, child }) => ask(child, call, resolve(dir, `${name}${ending}`))));
  }

  async [Symbol.asyncDispose]() {
    this.redis?.disconnect();
    for (const cloud of this.#clouds) cloud.kill('SIGKILL');
    await this.clusterSet?.[Symbol.asyncDispose]();
    for (const signal of SIGNALS) process.off(signal, this.#onSignal);
  }

  /** Removes a namespace and its objects from etcd, and gives them by their keys there. */
  async #takeObjects(namespace) {
    const etcd = managementEtcd(this.paths);
    const objects = {};
    for (const key of await etcd.getAll().prefix('/registry/').keys()) {
      if (!key.split('/').includes(namespace)) continue;
      const [, , plural, , name] = key.split('/');
      // Built-in kinds are stored as protobuf, but the API server reads JSON too.
      const path = `/api/v1/namespaces/${namespace}${name ? `/${plural}/${name}` : ''}`;
      if (plural.includes('.')) objects[key] = await etcd.get(key).json();
      else if (plural !== 'events')
        objects[key] = JSON.parse(await this.clusterSet.sandbox.kubectl('get', '--raw', path));
      delete objects[key]?.metadata.resourceVersion;
      await etcd.delete().key(key);
    }
    etcd.close();
    return objects;
  }
}
