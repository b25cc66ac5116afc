import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION, LABEL, recordName } from '../../../lib/api/names.ts';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { clientUrl, socketAddress } from '../../../lib/etcd/endpoints.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { follow } from '../../../lib/kube/follow.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, EVENTS } from '../../../lib/kube/resources.ts';
import { SandboxCluster } from '../../../tools/sandbox/demo/cluster.ts';
import { PORTS_FILE } from '../../../tools/sandbox/machine/image/network.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { ON_REAL_MACHINES } from '../objects/versions.ts';

const WAIT_LIMIT_MS = ON_REAL_MACHINES ? 900_000 : 150_000;
const KINDS = { etcd: ETCD_CLUSTERS, controlPlane: CONTROL_PLANES, cluster: CLUSTERS };
const KUBEADM_CONFIG = { namespace: 'kube-system', name: 'kubeadm-config' };

const roleOf = ({ metadata: { labels } }) =>
  LABEL.etcdCluster in labels ? 'etcd' : LABEL.controlPlane in labels ? 'controlPlane' : 'worker';
export const nameOf = (object) => object.metadata.name;
export const endpointOf = (machine) => clientUrl(machine.status.addresses[0].address);

/** A sandbox cluster that remembers every Machine that it ever had, and the most that it had at once. */
export class TestCluster extends SandboxCluster {
  kinds = KINDS;
  created = { etcd: [], controlPlane: [] };
  peak = { etcd: 0, controlPlane: 0 };
  /** `created NAME`, `deleting NAME` and `gone NAME`, in the API server's order. */
  history = [];
  #present = new Map();
  #stop = new AbortController();

  constructor(dir, key) {
    super(dir, key);
    const note = (line) => this.history.includes(line) || this.history.push(line);
    const onChange = (machine) => {
      const role = roleOf(machine);
      if (role === 'worker') return;
      if (!this.history.includes(`created ${nameOf(machine)}`)) this.created[role].push(nameOf(machine));
      note(`created ${nameOf(machine)}`);
      if (machine.metadata.deletionTimestamp) note(`deleting ${nameOf(machine)}`);
      this.#present.set(nameOf(machine), role);
      this.peak[role] = Math.max(this.peak[role], [...this.#present.values()].filter((its) => its === role).length);
    };
    const onDelete = (machine) => this.#present.delete(nameOf(machine)) && note(`gone ${nameOf(machine)}`);
    const onList = (machines) => {
      this.#present.clear();
      machines.forEach(onChange);
    };
    void follow(
      this.kube,
      MACHINES,
      this.#selection(),
      { onList, onChange, onDelete, onError() {} },
      this.#stop.signal,
    );
  }

  #selection() {
    return { namespace: this.key.namespace, labelSelector: `${LABEL.clusterName}=${this.key.name}` };
  }

  close() {
    this.#stop.abort();
  }

  get(kind) {
    return this.kube.get(this.kinds[kind], this.key);
  }

  edit(kind, spec) {
    return this.kube.patch(this.kinds[kind], this.key, { spec });
  }

  annotate(kind, annotations) {
    return this.kube.patch(this.kinds[kind], this.key, { metadata: { annotations } });
  }

  async annotations(kind) {
    return (await this.get(kind)).metadata.annotations ?? {};
  }

  pause(kind, on = true) {
    if (kind === 'cluster') return this.edit(kind, { paused: on });
    return this.annotate(kind, { [ANNOTATION.paused]: on ? 'true' : null });
  }

  /** Edits the EtcdCluster, then the ControlPlane. The etcd machines are replaced even if their version stays. */
  async upgrade({ etcd, kubernetes }) {
    const { spec } = await this.get('etcd');
    await this.edit(
      'etcd',
      spec.version === etcd ? { rollout: { after: new Date().toISOString() } } : { version: etcd },
    );
    await this.edit('controlPlane', { version: kubernetes });
  }

  /** Oldest first. */
  async machines(role) {
    const all = await this.kube.list(MACHINES, this.#selection());
    const number = (machine) => Number(nameOf(machine).split('-').at(-1));
    return all.filter((machine) => roleOf(machine) === role).sort((a, b) => number(a) - number(b));
  }

  async names(role) {
    return (await this.machines(role)).map(nameOf);
  }

  editMachine(name, metadata) {
    return this.kube.patch(MACHINES, { ...this.key, name }, { metadata });
  }

  deleteMachine(name) {
    return this.kube.delete(MACHINES, { ...this.key, name });
  }

  async condition(kind, type = 'Settled') {
    const owner = await this.get(kind);
    const condition = findCondition(owner, type);
    return condition?.observedGeneration === owner.metadata.generation ? condition : undefined;
  }

  /** Returns the first truthy result. A time-out tells what the cluster was waiting for. */
  async until(what, probe) {
    const deadline = Date.now() + WAIT_LIMIT_MS;
    for (let error; ; await sleep(250)) {
      const result = await Promise.try(probe).catch((cause) => void (error = cause));
      if (result) return result;
      if (Date.now() < deadline) continue;
      const story = [...(await this.steps()).slice(-15), ...(await this.waits())].join('\n');
      throw new Error(`${this.key.name}: gave up waiting until ${what}\n${story}`, { cause: error });
    }
  }

  waitsFor(kind, reason, message = /(?:)/) {
    return this.until(`${kind} waits for ${reason}`, async () => {
      const condition = await this.condition(kind);
      return condition?.reason === reason && message.test(condition.message) && condition;
    });
  }

  settled() {
    return this.until('it is settled', async () => (await this.waits()).length === 0);
  }

  /** For changes that are not to a spec, after which `Settled` is stale for a moment. */
  async replaced(...names) {
    await this.until(`${names.join(', ')} went`, () => names.every((name) => this.history.includes(`gone ${name}`)));
    await this.settled();
  }

  /** Quorate's Events, in order, as `Reason: message`. */
  async steps() {
    const { namespace, name } = this.key;
    const events = await this.kube.list(EVENTS, { namespace, fieldSelector: `involvedObject.name=${name}` });
    return events
      .sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))
      .map(({ reason, message }) => `${reason}: ${message}`);
  }

  async count(reason) {
    return (await this.steps()).filter((step) => step.startsWith(`${reason}:`)).length;
  }

  async record() {
    const stored = await this.kube.get(CONFIG_MAPS, { ...this.key, name: recordName(this.key.name) });
    return JSON.parse(stored.data['record.json']);
  }

  async workload(use) {
    const config = parseKubeConfig(await this.kubeconfig());
    return use(new KubeClient(config, { agent: 'test' })).finally(() => config.close());
  }

  async kubeadmConfig() {
    const { data } = await this.workload((api) => api.get(CONFIG_MAPS, KUBEADM_CONFIG));
    return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, parse(text)]));
  }

  editKubeadmConfig(documents) {
    const data = Object.fromEntries(Object.entries(documents).map(([key, value]) => [key, JSON.stringify(value)]));
    return this.workload((api) => api.patch(CONFIG_MAPS, KUBEADM_CONFIG, { data }));
  }

  async atMember(endpoint, use) {
    const { host, port } = socketAddress(endpoint);
    const member = new EtcdClient(await this.urlOf(host, port), credentialsFrom(await this.etcdCa()));
    return use(member).finally(() => member.close());
  }

  /** The member list, read from etcd itself. */
  members() {
    const ask = async (member) => {
      await member.proveQuorum();
      const [{ leader }, members] = await Promise.all([member.status(), member.listMembers()]);
      return members.map((each) => ({ ...each, leader: each.id === leader }));
    };
    return Promise.any(this.processes('etcd').map(({ host }) => this.atMember(clientUrl(host), ask)));
  }

  async voters() {
    return (await this.members()).flatMap(({ learner, name }) => (learner ? [] : name)).sort();
  }

  async leader() {
    return (await this.members()).find(({ leader }) => leader).name;
  }

  process(role, machine) {
    return this.processes(role).find((each) => each.machine === machine);
  }

  signal(role, machine, signal) {
    process.kill(this.process(role, machine).pid, signal);
  }

  commandLine(role, machine) {
    return readFileSync(`/proc/${this.process(role, machine).pid}/cmdline`, 'utf8')
      .split('\0')
      .slice(0, -1);
  }

  /** A file of a default machine, or nothing if it is absent. */
  fileOn(machine, path) {
    const file = join(layout(this.dir).machine(machine, this.key.namespace), path);
    return existsSync(file) ? readFileSync(file, 'utf8') : '';
  }

  /** What a running API server was really started with. A default machine's own ports are given as it sees them. */
  etcdServersOf(machine) {
    const flag = this.commandLine('kube-apiserver', machine).find((arg) => arg.startsWith('--etcd-servers='));
    const ports = [...this.fileOn(machine, PORTS_FILE).matchAll(/(\S+:\d+):(\S+:\d+)/g)];
    const asSeen = ports.reduce((text, [, own, hosts]) => text.replace(new RegExp(`${hosts}\\b`), own), flag);
    return asSeen.split('=')[1].split(',').sort();
  }

  /**
   * Quorate's writes so far, from the audit logs of the management cluster and of this one's API servers. On real
   * machines the API servers keep none.
   */
  writes() {
    const paths = layout(this.dir);
    const entries = (file) =>
      readFileSync(file, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter(({ userAgent }) => userAgent?.startsWith('quorate'));
    const describe = ({ verb, requestURI }) => `${verb} ${requestURI}`;
    return {
      management: entries(paths.auditLog)
        .filter(({ objectRef }) => objectRef?.namespace === this.key.namespace)
        .map(describe),
      workload: (ON_REAL_MACHINES ? [] : this.processes('kube-apiserver'))
        .flatMap(({ machine }) => entries(join(paths.machine(machine, this.key.namespace), 'audit.log')))
        .map(describe),
    };
  }
}
