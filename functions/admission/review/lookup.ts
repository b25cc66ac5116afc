import { CLUSTERS, MACHINES, type Cluster, type Machine } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ETCD_MAINTENANCES, type EtcdMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import type { InfrastructureRef } from '../../../lib/api/fields.ts';
import { KUBEADM_CONTROL_PLANES, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { emptyIfNotInstalled, type KubeApi } from '../../../lib/kube/api.ts';
import { resolveKind } from '../../../lib/kube/contract.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { resource, type Resource } from '../../../lib/kube/resources.ts';
import type { Wait } from '../../model/decision.ts';
import { findOwners } from '../../observe/owners.ts';
import { affectedMachines, type AffectedMachines } from './affected-machines.ts';
import type { Write } from './write.ts';

const NAMESPACES = resource('v1', 'Namespace');

/** What decides whether an object of a Cluster may be deleted. */
export interface ClusterObjects {
  namespace?: KubeObject;
  cluster?: Cluster;
  controlPlanes: AnyControlPlane[];
  /** The Cluster's Machines, worker nodes included. */
  machines: Machine[];
}

type Reader = Pick<KubeApi, 'get' | 'getMetadata' | 'list'>;
type Reporter = (what: string, error: unknown) => void;

/**
 * Reads the objects that one review needs, by default from its namespace. A read that fails is reported and returns
 * `undefined`, so each rule decides what to do without the answer.
 */
export class Lookup {
  readonly #kube: Reader;
  readonly #namespace: string;
  readonly #report: Reporter;

  constructor(kube: Reader, namespace: string, report: Reporter) {
    this.#kube = kube;
    this.#namespace = namespace;
    this.#report = report;
  }

  get<T extends KubeObject>(kind: Resource<T>, name: string, namespace = this.#namespace): Promise<T | undefined> {
    return this.#attempt(`the ${kind.kind}`, () => this.#kube.get(kind, { namespace, name }));
  }

  /** Gives `undefined` if the template exists, and also if that can't be told. It reads only metadata. */
  whatIsMissing({ apiGroup, kind, name }: InfrastructureRef): Promise<'kind' | 'template' | undefined> {
    return this.#attempt('the machine template', async () => {
      const templates = await resolveKind(this.#kube, apiGroup, kind);
      if (!templates) return 'kind';
      return (await this.#kube.getMetadata(templates, { namespace: this.#namespace, name })) ? undefined : 'template';
    });
  }

  controlPlanes(): Promise<AnyControlPlane[] | undefined> {
    return this.#attempt('the control planes', () => this.#controlPlanes());
  }

  maintenances(clusterName: string): Promise<EtcdMaintenance[] | undefined> {
    const selection = { namespace: this.#namespace, fieldSelector: `spec.clusterName=${clusterName}` };
    return this.#attempt('the EtcdMaintenances', () => this.#kube.list(ETCD_MAINTENANCES, selection));
  }

  /** Why the workers would ignore this EtcdMaintenance, if they would. */
  whyUnused(proposed: EtcdMaintenance): Promise<Wait | undefined> {
    const key = { namespace: this.#namespace, name: proposed.spec.clusterName };
    return this.#attempt("the Cluster's objects", async () => {
      const cluster = await this.#kube.get(CLUSTERS, key);
      const { unusedMaintenances } = await findOwners(this.#kube, key, cluster, { proposed });
      return unusedMaintenances.find(({ maintenance }) => maintenance.metadata.name === proposed.metadata.name)?.why;
    });
  }

  async affectedMachines({ kind, stored }: Write): Promise<AffectedMachines | undefined> {
    if (!stored) return { own: [], clients: [] };
    const [label, value] =
      kind === 'EtcdCluster'
        ? [LABEL.clusterName, stored.spec.clusterName]
        : [LABEL.controlPlaneName, stored.metadata.name];
    const machines = await this.#attempt('the Machines', () => this.#machines(label, value));
    return machines && affectedMachines(stored, machines);
  }

  clusterObjects(clusterName: string): Promise<ClusterObjects | undefined> {
    const namespace = this.#namespace;
    return this.#attempt('what depends on the object', async () => {
      const [namespaceObject, cluster, controlPlanes, machines] = await Promise.all([
        this.#kube.get(NAMESPACES, { name: namespace }),
        this.#kube.get(CLUSTERS, { namespace, name: clusterName }),
        this.#controlPlanes(),
        this.#machines(LABEL.clusterName, clusterName),
      ]);
      return { namespace: namespaceObject, cluster, controlPlanes, machines };
    });
  }

  /** A KubeadmControlPlane without Quorate's label counts too, since it may still have the endpoints of an EtcdCluster. */
  async #controlPlanes(): Promise<AnyControlPlane[]> {
    const namespace = this.#namespace;
    const [own, kubeadm] = await Promise.all([
      this.#kube.list(CONTROL_PLANES, { namespace }),
      this.#kube.list(KUBEADM_CONTROL_PLANES, { namespace }).catch(emptyIfNotInstalled),
    ]);
    return [...own, ...kubeadm];
  }

  #machines(label: string, value: string): Promise<Machine[]> {
    return this.#kube.list(MACHINES, { namespace: this.#namespace, labelSelector: `${label}=${value}` });
  }

  async #attempt<T>(what: string, read: () => Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      this.#report(what, error);
      return undefined;
    }
  }
}
