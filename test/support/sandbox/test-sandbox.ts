import { execFile, execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { prepareMachines } from '../../../tools/sandbox/machines.ts';
import { layout, sandboxDown, sandboxEnv, sandboxProcesses, sandboxUp } from '../../../tools/sandbox/sandbox.ts';
import { ensureMinio } from '../../../tools/sandbox/storage/minio.ts';
import { asList, clusterObjects } from '../objects/manifests.ts';
import { TestCluster } from './test-cluster.ts';
import { ON_REAL_MACHINES } from '../objects/versions.ts';

/** A sandbox for end-to-end tests. Each cluster in it gets a namespace of its own name. */
export class TestSandbox {
  dir = '';
  probeSeconds;
  #clusterApi;
  #clusters = [];

  constructor({ probeSeconds = 2, clusterApi }: { probeSeconds?: number; clusterApi?: string } = {}) {
    this.#clusterApi = clusterApi;
    this.probeSeconds = probeSeconds;
  }

  async up(options = {}) {
    this.dir = options.dir ?? mkdtempSync(join(tmpdir(), 'quorate-e2e-'));
    const { dir, probeSeconds } = this;
    const prepared = await prepareMachines({ machines: ON_REAL_MACHINES ? 'real' : 'process' });
    await ensureMinio();
    await sandboxUp({
      dir,
      ...prepared,
      inCallersNetwork: true,
      clusterApi: this.#clusterApi,
      probeSeconds,
      tiedToParent: true,
      ...options,
    });
  }

  async down({ keepFiles = false } = {}) {
    for (const cluster of this.#clusters) cluster.close();
    await sandboxDown(this.dir);
    if (keepFiles) console.log(`The sandbox's logs are in ${this.dir}`);
    else rmSync(this.dir, { recursive: true, force: true });
  }

  async empty(name, namespace = name, Cluster = TestCluster) {
    const cluster = new Cluster(this.dir, { namespace, name });
    this.#clusters.push(cluster);
    await cluster.kubectl(['create', 'namespace', namespace]);
    return cluster;
  }

  async apply(name, shape) {
    const cluster = await this.empty(name);
    await cluster.kubectl(['apply', '-f', '-'], asList(...clusterObjects(name, shape)));
    return cluster;
  }

  /** Waits until every cluster has had time for two reconciles. Use it to show that something does not happen. */
  severalReconciles() {
    return sleep(2500 * this.probeSeconds);
  }

  /** The pids of the management cluster's processes that have this role. */
  pids(role) {
    return sandboxProcesses(this.dir).flatMap((each) => (each.role === role && each.machine === null ? each.pid : []));
  }

  /** This works only in a sandbox that runs the real Cluster API. */
  clusterctl(...args) {
    return this.#run('clusterctl', args);
  }

  kubectl(...args) {
    return this.#run('kubectl', args);
  }

  async #run(program, args) {
    const { bin, kubeconfig, state } = layout(this.dir);
    const options = { env: { KUBECONFIG: kubeconfig, HOME: state }, timeout: 120_000, maxBuffer: Infinity };
    return (await promisify(execFile)(join(bin, program), args, options)).stdout;
  }

  redis(...args) {
    const { hostname, port, password } = new URL(sandboxEnv(this.dir).QUORATE_REDIS_URL);
    const options = { env: { REDISCLI_AUTH: password }, encoding: 'utf8', timeout: 10_000 };
    return execFileSync(join(layout(this.dir).bin, 'redis-cli'), ['-h', hostname, '-p', port, ...args], options).trim();
  }
}
