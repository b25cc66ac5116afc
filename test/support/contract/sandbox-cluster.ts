import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, vi } from 'vitest';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { findCondition, ownerReference, secretText } from '../../../lib/kube/objects.ts';
import { NODES, PODS, resource, SECRETS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { LOCAL_CLUSTERS } from '../../../tools/sandbox/crds/provider.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { TestSandbox } from '../sandbox/test-sandbox.ts';
import { CLUSTER, ContractCluster } from './cluster.ts';

const SUCCEED = ['mkdir -p run/cluster-api', 'echo ok > run/cluster-api/bootstrap-success.complete'];
const COMMANDS = { succeeds: SUCCEED, fails: ['false'], waits: ['until [ -e go ]; do sleep 0.1; done', ...SUCCEED] };
const POD_SPEC = { containers: [{ name: 'app', image: 'app' }], terminationGracePeriodSeconds: 0 };

/**
 * Starts a sandbox without Quorate for the test file, and returns the `newCluster` for `testContract`. With
 * `clusterApi`, the real controllers run in place of the stand-in.
 */
export function useContractSandbox(clusterApi?) {
  const sandbox = new TestSandbox({ clusterApi });
  let failed = false;
  beforeAll(() => sandbox.up({ withOperator: false }));
  afterEach(({ task }) => void (failed ||= task.result?.state === 'fail'));
  afterAll(() => sandbox.down({ keepFiles: failed }));
  return (namespace) => new SandboxCluster(sandbox.dir, namespace, clusterApi ? 5000 : 1000).create();
}

/** The management API server is also every cluster's workload API, so that no case has to boot an API server. */
class SandboxCluster extends ContractCluster {
  #paths;
  #reactionMs;

  constructor(dir, namespace, reactionMs) {
    const paths = layout(dir);
    super(new KubeClient(loadKubeConfig(paths.kubeconfig), { agent: 'test', timeoutMs: 60_000 }), namespace);
    this.#paths = paths;
    this.#reactionMs = reactionMs;
  }

  async create() {
    const { kube } = this;
    await kube.create(resource('v1', 'Namespace'), { metadata: { name: this.namespace } });
    await kube.create(resource('v1', 'ServiceAccount'), { metadata: this.key('default') });
    const secret = (purpose, stringData) => {
      const metadata = { ...this.key(`${CLUSTER}-${purpose}`), labels: { [LABEL.clusterName]: CLUSTER } };
      return kube.create(SECRETS, { metadata, stringData });
    };
    const { cert, key } = await createCa('unused');
    for (const purpose of ['ca', 'etcd', 'proxy', 'sa']) await secret(purpose, { 'tls.crt': cert, 'tls.key': key });
    await secret('kubeconfig', { value: readFileSync(this.#paths.kubeconfig, 'utf8') });
    await kube.create(LOCAL_CLUSTERS, { metadata: this.key(CLUSTER), spec: { failureDomains: [{ name: 'zone' }] } });
    await super.create();
    await this.until(async () => (await this.get(CLUSTERS)).status?.initialization?.infrastructureProvisioned);
    return this;
  }

  /** Gives the controllers time to do something that they should not. */
  letControllersRun() {
    return sleep(this.#reactionMs);
  }

  until(holds) {
    const check = async () => {
      if (!(await holds())) throw new Error(`Gave up waiting for ${holds}`);
    };
    return vi.waitFor(check, { timeout: 120_000, interval: this.#reactionMs / 10 });
  }

  untilPaused(machine) {
    return this.until(async () => findCondition(await this.get(MACHINES, machine), 'Paused')?.status === 'True');
  }

  bootThat(outcome) {
    const data = `#cloud-config\nruncmd: ${JSON.stringify(COMMANDS[outcome] ?? [])}\n`;
    return { data, spec: { bootDelaySeconds: outcome === 'hangs' ? 3600 : 0 } };
  }

  isPoweredOn(machine) {
    return existsSync(join(this.#paths.machine(machine, this.namespace), 'cloud-init.log'));
  }

  finishBoot(machine) {
    writeFileSync(join(this.#paths.machine(machine, this.namespace), 'go'), '');
  }

  async bootstrapOf(machine) {
    const { dataSecretName } = (await this.get(MACHINES, machine)).spec.bootstrap;
    return (
      dataSecretName && /kubeadm (init|join)/.exec(secretText(await this.get(SECRETS, dataSecretName), 'value'))[1]
    );
  }

  nodeName(machine) {
    return `node-${this.namespace}-${machine}`;
  }

  registerNode(machine) {
    const providerID = `local:///${this.namespace}/${machine}`;
    return this.kube.create(NODES, { metadata: { name: this.nodeName(machine) }, spec: { providerID } });
  }

  async isCordoned(machine) {
    return (await this.kube.get(NODES, { name: this.nodeName(machine) })).spec.unschedulable === true;
  }

  async attachVolume(machine) {
    const status = { volumesAttached: [{ name: 'kubernetes.io/csi/example.com^disk', devicePath: '' }] };
    await this.kube.patch(NODES, { name: this.nodeName(machine) }, { status }, 'status');
    await this.letControllersRun();
  }

  blockDrain(machine) {
    return this.#addPod('stuck', machine, { finalizers: ['example.com/keep'] });
  }

  /** Adds an ordinary Pod and one of a DaemonSet. */
  async addPods(machine) {
    const labels = { app: 'daemon' };
    const daemonSet = await this.kube.create(resource('apps/v1', 'DaemonSet'), {
      metadata: this.key('daemon'),
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: POD_SPEC } },
    });
    await this.#addPod('daemon', machine, { ownerReferences: [ownerReference(daemonSet, 'controller')] });
    await this.#addPod('ordinary', machine);
  }

  async pods() {
    return (await this.kube.list(PODS, { namespace: this.namespace })).map(({ metadata }) => metadata.name);
  }

  #addPod(name, machine, metadata?) {
    const spec = { ...POD_SPEC, nodeName: this.nodeName(machine) };
    return this.kube.create(PODS, { metadata: { ...this.key(name), ...metadata }, spec });
  }
}
