import { isDeepStrictEqual } from 'node:util';
import type { Clients, WorkloadAccess } from '../../functions/clients.ts';
import { isLogBehind } from '../../functions/model/change-log.ts';
import type { ChangeProgress } from '../../lib/api/change-progress.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { EtcdApi, ForwardedPort, MemberReport } from '../../lib/etcd/api.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { isUnchanged, type Answer, type Read } from '../../lib/kube/reads.ts';
import { NODES, PODS } from '../../lib/kube/resources.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';

/** A member's client URL, or the port-forward that leads to it. */
type Target = string | ForwardedPort;

/**
 * The few requests that show whether a cluster is still as healthy as a reconcile found it. The check learns them by
 * recording that reconcile's requests, so it reaches each member by the same route.
 *
 * - Each member is asked for its status. A lost quorum shows as a lost leader or a new term, and a stuck disk as entries
 *   that the member does not apply.
 * - The control plane's Pods are listed. A silent kubelet shows there too, because Kubernetes marks its Pods as not ready.
 * - If the reconcile listed the messages in etcd, they are listed again.
 * - If etcd's changes are being copied to storage, the copy must not have failed or fallen behind.
 */
export class HealthCheck {
  /** Whether the check can stand in for a reconcile. It can't if this one wrote, met a failure, or asked about more than health. */
  isEnough = true;
  readonly #members: { target: Target; report: unknown }[] = [];
  readonly #messages: { target: Target; messages: unknown }[] = [];
  #pods: { read: Read; answer: Answer } | undefined;
  #changeLogOf: ClusterKey | undefined;
  // A reconcile uses the same credentials throughout. They are large, so only one copy is kept.
  #access: WorkloadAccess = { kubeconfig: '', servers: [] };
  #ca: KeyPair = { cert: '', key: '' };
  /** The highest index that any member has reported as committed. */
  #committedIndex = 0;

  /** Gives the clients for the reconcile. */
  recording(clients: Clients): Clients {
    return {
      ...clients,
      kube: this.#intercept(clients.kube, () => false),
      workload: (access) => this.#recordWorkload(clients.workload((this.#access = access))),
      etcd: (url, ca) => this.#recordMember(url, clients.etcd(url, (this.#ca = ca))),
      forwardedEtcd: (access, port, ca) =>
        this.#recordMember(port, clients.forwardedEtcd((this.#access = access), port, (this.#ca = ca))),
      probePort: this.#ruleOut(clients.probePort.bind(clients)),
      storage: this.#ruleOut(clients.storage.bind(clients)),
      startTask: this.#ruleOut(clients.startTask.bind(clients)),
      changeProgress: async (key) => {
        const changeProgress = await clients.changeProgress?.((this.#changeLogOf = key));
        this.isEnough &&= isCurrent(changeProgress, clients.now());
        return changeProgress;
      },
    };
  }

  /** Whether every answer means the same as it did to the reconcile. It never throws. */
  async passes(clients: Clients): Promise<boolean> {
    const dueIndex = this.#committedIndex;
    const members = this.#members.map(async ({ target, report: earlier }) => {
      const report = await this.#dial(clients, target).status();
      return isDeepStrictEqual(this.#noteReport(report), earlier) && report.appliedIndex >= dueIndex;
    });
    const messages = this.#messages.map(async ({ target, messages: earlier }) =>
      isDeepStrictEqual(await this.#dial(clients, target).listMessages(), earlier),
    );
    return Promise.all([...members, ...messages, this.#arePodsUnchanged(clients), this.#isLogCurrent(clients)]).then(
      (answers) => !answers.includes(false),
      () => false,
    );
  }

  #dial(clients: Clients, target: Target): EtcdApi {
    return typeof target === 'string'
      ? clients.etcd(target, this.#ca)
      : clients.forwardedEtcd(this.#access, target, this.#ca);
  }

  async #arePodsUnchanged(clients: Clients): Promise<boolean> {
    return !this.#pods || isUnchanged(clients.workload(this.#access), this.#pods.read, this.#pods.answer);
  }

  async #isLogCurrent(clients: Clients): Promise<boolean> {
    const changeProgress = this.#changeLogOf && (await clients.changeProgress?.(this.#changeLogOf));
    return isCurrent(changeProgress, clients.now());
  }

  #recordMember(target: Target, etcd: EtcdApi): EtcdApi {
    return this.#intercept(etcd, (method, _, answer) => {
      if (method === 'status') this.#members.push({ target, report: this.#noteReport(answer as MemberReport) });
      if (method === 'listMessages') this.#messages.push({ target, messages: answer });
      return ['status', 'proveQuorum', 'listMembers', 'listMessages'].includes(method);
    });
  }

  /** Gives the part of a report that stays the same while all is well. */
  #noteReport(report: MemberReport): unknown {
    const { clusterId, id, version, leader, learner, term, expiresAt, alarms } = report;
    this.#committedIndex = Math.max(this.#committedIndex, report.committedIndex);
    return { clusterId, id, version, leader, learner, term, expiresAt, alarms };
  }

  #recordWorkload(workload: KubeApi): KubeApi {
    return this.#intercept(workload, (method, args, answer) => {
      if (method !== 'list') return false;
      const [resource, selection = {}] = args as Parameters<KubeApi['list']>;
      if (resource.kind !== PODS.kind) return resource.kind === NODES.kind;
      // A second list of Pods is about something else than the control plane's health.
      if (this.#pods) return false;
      this.#pods = { read: { verb: 'list', resource, selection }, answer: (answer as KubeObject[]).map(versionOf) };
      return true;
    });
  }

  /** Wraps a client. Each of its calls must succeed, and be about health. */
  #intercept<T extends object>(
    client: T,
    isAboutHealth: (method: keyof T, args: unknown[], answer: unknown) => boolean,
  ): T {
    const call = (method: keyof T, args: unknown[]): unknown => {
      const result = (client[method] as (...args: unknown[]) => unknown)(...args);
      Promise.resolve(result).then(
        (answer) => (this.isEnough &&= isAboutHealth(method, args, answer)),
        () => (this.isEnough = false),
      );
      return result;
    };
    return new Proxy(client, {
      get:
        (_, method) =>
        (...args: unknown[]) =>
          call(method as keyof T, args),
    });
  }

  /** Wraps a call that a health check could not stand in for. */
  #ruleOut<A extends unknown[], R>(call: (...args: A) => R): (...args: A) => R {
    return (...args) => {
      this.isEnough = false;
      return call(...args);
    };
  }
}

function versionOf({ metadata: { name, uid, resourceVersion } }: KubeObject): Answer[number] {
  return { metadata: { name, uid, resourceVersion } };
}

function isCurrent(changeProgress: ChangeProgress | undefined, now: number): boolean {
  return changeProgress?.error === undefined && !isLogBehind({ changeProgress }, now);
}
