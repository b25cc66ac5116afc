import { resolveSecrets } from '../../../functions/observe/host-secrets.ts';
import type { Cluster, KubeadmConfig, Machine } from '../../../lib/api/cluster-api.ts';
import { LABEL, SECRET_TYPE } from '../../../lib/api/names.ts';
import { explain, UserError } from '../../../lib/process/errors.ts';
import type { KubeApi } from '../../../lib/kube/api.ts';
import { findCondition, isDeleting, isOwnedBy, ownerReference } from '../../../lib/kube/objects.ts';
import { renderKubeadmBootstrapData, type KubeadmMachineInput } from '../../../lib/kubeadm/bootstrap-data.ts';
import { condition, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { isControlPlane, isPaused } from '../control/ownership.ts';
import { clusterOf, machinesOf, ownerIn, referenced } from '../control/stores.ts';
import { createBootstrapToken } from './bootstrap-token.ts';
import { ensureEtcdCa, readCertificates, type EtcdTrust } from './certificates.ts';
import type { StandIn } from './workloads.ts';

/** Renders each KubeadmConfig's bootstrap data, once. */
export class KubeadmBootstrapper {
  readonly #standIn: StandIn;
  readonly #kube: KubeApi;
  /** Cluster API's init lock: maps a Cluster's UID to the UID of the one Machine that may run `kubeadm init`. */
  readonly #initLocks = new Map<string | undefined, string | undefined>();

  constructor(standIn: StandIn, kube: KubeApi) {
    this.#standIn = standIn;
    this.#kube = kube;
    standIn.stores.clusters.on('gone', ({ metadata }) => this.#initLocks.delete(metadata.uid));
  }

  async reconcile(config: KubeadmConfig): Promise<Outcome> {
    const { stores } = this.#standIn;
    const machine = ownerIn(stores.machines, config);
    const cluster = machine && clusterOf(stores, machine);
    if (!machine || !cluster || isPaused(cluster, config) || isDeleting(machine) || isDeleting(config)) return;
    if (config.status?.initialization?.dataSecretCreated) return;
    try {
      await this.#publish(config, machine, cluster);
    } catch (error) {
      const conditions = withConditions(config, condition('Ready', false, 'NotReady', explain(error)));
      await stores.kubeadmConfigs.setStatus(config, { conditions });
      // A UserError names a watched object, whose change starts another reconcile. Other errors need a retry.
      if (error instanceof UserError) return;
      throw error;
    }
    await stores.kubeadmConfigs.setStatus(config, {
      dataSecretName: config.metadata.name,
      initialization: { dataSecretCreated: true },
      conditions: withConditions(config, condition('Ready', true, 'Ready')),
    });
    return undefined;
  }

  async #publish(config: KubeadmConfig, machine: Machine, cluster: Cluster): Promise<void> {
    const { secrets } = this.#standIn.stores;
    const { name, namespace } = config.metadata;
    const existing = secrets.get(namespace, name);
    if (existing && isOwnedBy(existing, config)) return;
    if (existing) throw new UserError(`Secret ${name} already exists, and belongs to something else`);
    const stringData = renderKubeadmBootstrapData(await this.#inputFor(config, machine, cluster));
    const labels = { [LABEL.clusterName]: cluster.metadata.name };
    await secrets.create({
      metadata: { name, namespace, labels, ownerReferences: [ownerReference(config, 'controller')] },
      type: SECRET_TYPE,
      stringData,
    });
  }

  async #inputFor(config: KubeadmConfig, machine: Machine, cluster: Cluster): Promise<KubeadmMachineInput> {
    const { stores, workloads, realMachines } = this.#standIn;
    const { version } = machine.spec;
    const isWorker = !isControlPlane(machine);
    if (isWorker && !realMachines) throw new UserError('Worker nodes need a sandbox with --machines real');
    if (version === undefined) throw new UserError(`Machine ${machine.metadata.name} has no spec.version`);
    if (!cluster.status?.initialization?.infrastructureProvisioned) {
      throw new UserError("Waiting for the Cluster's infrastructure");
    }
    const joins = findCondition(cluster, 'ControlPlaneInitialized')?.status === 'True';
    if (!joins && (isWorker || !this.#mayInitialize(machine, cluster))) {
      throw new UserError("Waiting for the Cluster's control plane to be initialized");
    }
    const etcd = isWorker ? 'own' : this.#etcdTrust(config, machine);
    // As in Cluster API, the control-plane provider creates the certificates if the Cluster has one.
    if (!joins && etcd === 'stacked' && !cluster.spec?.controlPlaneRef) await ensureEtcdCa(stores, cluster);
    const { host, port } = cluster.spec?.controlPlaneEndpoint ?? {};
    return {
      version,
      cluster: { name: cluster.metadata.name, endpoint: `${host}:${port}`, network: cluster.spec?.clusterNetwork },
      certificates: readCertificates(stores, cluster, etcd),
      spec: await resolveSecrets(this.#kube, config.metadata.namespace ?? '', config.spec ?? {}, version),
      start: joins
        ? { kind: 'join', token: await workloads.use(cluster, createBootstrapToken), asWorker: isWorker }
        : { kind: 'init' },
    };
  }

  /** The first Machine to ask gets the init lock, and keeps it for as long as that Machine exists. */
  #mayInitialize(machine: Machine, cluster: Cluster): boolean {
    const lockHolder = this.#initLocks.get(cluster.metadata.uid);
    if (machinesOf(this.#standIn.stores, cluster).some(({ metadata }) => metadata.uid === lockHolder)) {
      return lockHolder === machine.metadata.uid;
    }
    this.#initLocks.set(cluster.metadata.uid, machine.metadata.uid);
    return true;
  }

  #etcdTrust(config: KubeadmConfig, machine: Machine): EtcdTrust {
    if (config.spec?.clusterConfiguration?.etcd?.external) return 'external';
    const { infrastructureRef } = machine.spec;
    const local = referenced(this.#standIn.stores.localMachines, machine, infrastructureRef);
    if (!local) throw new UserError(`Waiting for LocalMachine ${infrastructureRef.name}`);
    return local.spec?.distribution === 'rke2-like' ? 'own' : 'stacked';
  }
}
