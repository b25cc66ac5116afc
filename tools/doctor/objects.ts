import type { ContractReference } from '../../lib/api/cluster-api.ts';
import type { KubeApi, ObjectName } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { withEncodedData, type AnyObject, type KubeObject } from '../../lib/kube/objects.ts';
import { SECRETS, type Resource } from '../../lib/kube/resources.ts';

export type Reference = ContractReference & { namespace: string };

export const groupOf = ({ apiVersion }: { apiVersion: string }): string => apiVersion.split('/').at(-2) ?? '';

/** The objects of the management cluster, as they would be once the manifests are applied. */
export class Objects {
  readonly #kube: KubeApi;
  readonly #manifests: KubeObject[];

  constructor(kube: KubeApi, manifests: KubeObject[]) {
    this.#kube = kube;
    this.#manifests = manifests;
  }

  async get<T extends KubeObject>(kind: Resource<T>, { namespace = '', name }: ObjectName): Promise<T | undefined> {
    const written = this.#written({ apiGroup: groupOf(kind), kind: kind.kind, namespace, name });
    if (!written) return this.#kube.get(kind, { namespace, name });
    return (kind.kind === SECRETS.kind ? withEncodedData(written) : written) as T;
  }

  /** Reads an object in the version that its CRD's contract label names, as the workers do. */
  async find(reference: Reference): Promise<AnyObject | undefined> {
    const written = this.#written(reference);
    if (written) return written;
    const kind = await resolveKind(this.#kube, reference.apiGroup, reference.kind);
    return kind && this.#kube.get(kind, reference);
  }

  readonly isInManifests = (reference: Reference): boolean => this.#written(reference) !== undefined;

  #written({ apiGroup, kind, namespace, name }: Reference): KubeObject | undefined {
    return this.#manifests.findLast(
      ({ metadata, ...it }) =>
        groupOf(it) === apiGroup && it.kind === kind && metadata.namespace === namespace && metadata.name === name,
    );
  }
}
