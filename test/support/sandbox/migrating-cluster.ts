import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION, GROUP, LABEL, SECRET_TYPE } from '../../../lib/api/names.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { sandboxProcesses } from '../../../tools/sandbox/sandbox.ts';
import { asList } from '../objects/manifests.ts';
import { nameOf, TestCluster } from './test-cluster.ts';

const CLI = fileURLToPath(new URL('../../../services/cli/main.ts', import.meta.url));

/** What `quorate convert` prints, by kind. */
export async function converted(manifests) {
  const running = promisify(execFile)(process.execPath, [CLI, 'convert', '-'], { timeout: 60_000 });
  running.child.stdin.end(manifests);
  const objects = parseAllDocuments((await running).stdout).map((document) => document.toJS());
  return Object.fromEntries(objects.map((object) => [object.kind, object]));
}

/** A cluster that Quorate is adopting or releasing, and whose machines Quorate did not all create. */
export class MigratingCluster extends TestCluster {
  /** Members that have no Machine. */
  handBuilt;
  ca;
  etcdName = this.key.name;

  #keyOf(kind) {
    return kind === 'etcd' ? { ...this.key, name: this.etcdName } : this.key;
  }

  get(kind) {
    return this.kube.get(this.kinds[kind], this.#keyOf(kind));
  }

  edit(kind, spec) {
    return this.kube.patch(this.kinds[kind], this.#keyOf(kind), { spec });
  }

  async owners() {
    return [await this.get('etcd'), await this.get('controlPlane')].filter(Boolean);
  }

  processes(role) {
    const own = sandboxProcesses(this.dir)
      .filter((each) => each.role === role && each.machine?.startsWith(`${this.key.name}-`))
      .map(({ machine, pid, address }) => ({ machine, pid, host: address.split(':')[0] }));
    return [...((role === 'etcd' && this.handBuilt?.running()) || []), ...own];
  }

  async etcdCa() {
    return this.ca ?? super.etcdCa();
  }

  pids() {
    return [...this.processes('etcd'), ...this.processes('kube-apiserver')].map(({ pid }) => pid).sort((a, b) => a - b);
  }

  apply(...objects) {
    return this.kubectl(['apply', '-f', '-'], asList(...objects));
  }

  storeSecret(purpose, stringData, more = {}) {
    const { namespace, name } = this.key;
    const metadata = { namespace, name: `${name}-${purpose}`, labels: { [LABEL.clusterName]: name }, ...more };
    return this.kube.create(SECRETS, { metadata, type: SECRET_TYPE, stringData });
  }

  secret(purpose) {
    return this.kube.get(SECRETS, { ...this.key, name: `${this.key.name}-${purpose}` });
  }

  allMachines() {
    return this.kube.list(MACHINES, { namespace: this.key.namespace });
  }

  async confirm() {
    await this.waitsFor('etcd', 'AwaitingConfirmation', /To take it over/);
    await this.edit('etcd', { adopt: { clusterID: (await this.get('etcd')).status.clusterID } });
  }

  async leave(kind) {
    await this.edit(kind, { deletionPolicy: 'Orphan' });
    await this.kubectl(['delete', this.kinds[kind].plural, this.#keyOf(kind).name]);
  }

  /** Nothing in the namespace has a hook, a finalizer or an owner of Quorate's. */
  async expectFree() {
    const kinds = 'machines,localmachines,localmachinetemplates,kubeadmconfigs,secrets,configmaps';
    const { items } = JSON.parse(await this.kubectl(['get', kinds, '-o', 'json']));
    const isTied = ({ metadata: { annotations = {}, finalizers = [], ownerReferences = [] } }) =>
      ANNOTATION.memberHook in annotations ||
      [...finalizers, ...ownerReferences.map(({ apiVersion }) => apiVersion)].some((name) => name.startsWith(GROUP));
    expect(items.filter(isTied).map(nameOf)).toEqual([]);
  }
}

export const ownersOf = ({ metadata }) => (metadata.ownerReferences ?? []).map(({ kind }) => kind);
