import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { keyPairIn } from '../../../functions/observe/secrets.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { secretName } from '../../../lib/api/names.ts';
import type { ClusterKey } from '../../../lib/api/cluster-key.ts';
import { httpsUrl } from '../../../lib/etcd/endpoints.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { findCondition, secretText } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import type { KeyPair } from '../../../lib/pki/certificates.ts';
import { layout, sandboxProcesses } from '../sandbox.ts';

const KUBECTL_TIMEOUT_MS = 60_000;

/** One workload cluster in a sandbox, as its user sees it. Its objects all have the cluster's name. */
export class SandboxCluster {
  readonly dir: string;
  readonly key: ClusterKey;
  readonly kube: KubeClient;
  #savedKubeconfig = '';

  constructor(dir: string, key: ClusterKey) {
    this.dir = dir;
    this.key = key;
    this.kube = new KubeClient(loadKubeConfig(layout(dir).kubeconfig), { agent: 'sandbox-user' });
  }

  kubectl(args: string[], input = ''): Promise<string> {
    return this.#kubectl(layout(this.dir).kubeconfig, ['-n', this.key.namespace, ...args], input);
  }

  async workloadKubectl(args: string[], input = ''): Promise<string> {
    const file = join(layout(this.dir).pki, `${this.key.namespace}.${this.key.name}.kubeconfig`);
    const kubeconfig = await this.kubeconfig();
    // Another kubectl may be reading it.
    if (kubeconfig !== this.#savedKubeconfig) writeFileSync(file, kubeconfig, { mode: 0o600 });
    this.#savedKubeconfig = kubeconfig;
    return this.#kubectl(file, args, input);
  }

  async #kubectl(kubeconfig: string, args: string[], input: string): Promise<string> {
    const { bin, state } = layout(this.dir);
    const common = ['--kubeconfig', kubeconfig, '--cache-dir', join(state, 'kubectl')];
    const running = promisify(execFile)(join(bin, 'kubectl'), [...common, ...args], { timeout: KUBECTL_TIMEOUT_MS });
    running.child.stdin?.on('error', () => {}).end(input);
    return (await running).stdout;
  }

  async owners(): Promise<(EtcdCluster | ControlPlane)[]> {
    const found = await Promise.all([this.kube.get(ETCD_CLUSTERS, this.key), this.kube.get(CONTROL_PLANES, this.key)]);
    return found.filter((owner) => owner !== undefined);
  }

  /** What each object that is not settled waits for. */
  async waits(): Promise<string[]> {
    return (await this.owners()).flatMap((owner) => {
      const settled = findCondition(owner, 'Settled');
      const current = settled?.observedGeneration === owner.metadata.generation;
      if (current && settled?.status === 'True') return [];
      return `${owner.kind}: ${current ? `${settled?.reason}: ${settled?.message}` : 'not reconciled yet'}`;
    });
  }

  async untilSettled(timeoutMs: number): Promise<void> {
    const deadline = Date.now() + timeoutMs;
    for (let waits = await this.waits(); waits.length > 0; waits = await this.waits()) {
      if (Date.now() > deadline) throw new UserError(`Not settled after ${timeoutMs / 1000} s. ${waits.join(' ')}`);
      await sleep(200);
    }
  }

  async kubeconfig(): Promise<string> {
    const secret = await this.kube.get(SECRETS, { ...this.key, name: secretName(this.key.name, 'kubeconfig') });
    return secretText(secret, 'value') ?? '';
  }

  async etcdCa(): Promise<KeyPair> {
    const secrets = (['managed-etcd', 'etcd'] as const).map((purpose) =>
      this.kube.get(SECRETS, { ...this.key, name: secretName(this.key.name, purpose) }),
    );
    return keyPairIn((await Promise.all(secrets)).find(Boolean));
  }

  /** The URL at which this process reaches a port of a machine. */
  urlOf(host: string, port: number): Promise<string> {
    return Promise.resolve(httpsUrl(host, port));
  }

  /** The processes of one role on this cluster's machines. */
  processes(role: 'etcd' | 'kube-apiserver' | 'etcd-forwarder'): { machine: string; pid: number; host: string }[] {
    const own = new RegExp(`^${RegExp.escape(this.key.name)}(-[0-9a-f]{8})?-(etcd|cp)-\\d+$`);
    return sandboxProcesses(this.dir).flatMap(({ role: its, machine, pid, address }) =>
      its === role && machine !== null && own.test(machine) ? { machine, pid, host: address?.split(':')[0] ?? '' } : [],
    );
  }
}
