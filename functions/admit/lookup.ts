import { CLUSTERS, MACHINES, type Machine } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { asControlPlane, KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { noneIfUnserved, type KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { resource, type Resource } from '../../lib/kube/resources.ts';
import type { Surroundings } from './deletion.ts';
import { fleetOf, type Fleet } from './fleet.ts';
import type { Write } from './shapes.ts';

const NAMESPACES = resource('v1', 'Namespace');

type Reader = Pick<KubeApi, 'get' | 'list'>;
type Reporter = (what: string, error: unknown) => void;

/** The reads for one review, all in its namespace. One that fails is reported and gives `undefined`. */
export class Lookup {
  readonly #kube: Reader;
  readonly #namespace: string;
  readonly #report: Reporter;

  constructor(kube: Reader, namespace: string, report: Reporter) {
    this.#kube = kube;
    this.#namespace = namespace;
    this.#report = report;
  }

  get<T extends KubeObject>(kind: Resource<T>, name: string): Promise<T | undefined> {
    return this.#attempt(`the ${kind.kind}`, () => this.#kube.get(kind, { namespace: this.#namespace, name }));
  }

  async fleet({ kind, stored }: Write): Promise<Fleet | undefined> {
    if (!stored) return { own: [], clients: [] };
    const [label, value] =
      kind === 'EtcdCluster'
        ? [LABEL.clusterName, stored.spec.clusterName]
        : [LABEL.controlPlaneName, stored.metadata.name];
    const machines = await this.#attempt('the Machines', () => this.#machines(label, value));
    return machines && fleetOf(stored, machines);
  }

  surroundings(clusterName: string): Promise<Surroundings | undefined> {
    const namespace = this.#namespace;
    return this.#attempt('what depends on the object', async () => {
      const [home, cluster, own, kubeadm, machines] = await Promise.all([
        this.#kube.get(NAMESPACES, { name: namespace }),
        this.#kube.get(CLUSTERS, { namespace, name: clusterName }),
        this.#kube.list(CONTROL_PLANES, { namespace }),
        this.#kube.list(KUBEADM_CONTROL_PLANES, { namespace, labelSelector: LABEL.usesEtcd }).catch(noneIfUnserved),
        this.#machines(LABEL.clusterName, clusterName),
      ]);
      const controlPlanes = [...own, ...kubeadm.flatMap((each) => asControlPlane(each) ?? [])];
      return { namespace: home, cluster, controlPlanes, machines };
    });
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
