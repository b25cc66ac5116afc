import type { Machine, MachineAddress } from '../../lib/api/cluster-api.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import type { AnyObject } from '../../lib/kube/objects.ts';

/**
 * Cluster API copies a machine's addresses to its Machine only once it has a provider ID. Some providers set that only
 * after they have found a Node, which an etcd machine never has, or have at least reached the API, which needs etcd first.
 * They do report the addresses on their own object, so this reads them from there.
 */
export async function withProvidersAddresses(kube: KubeApi, machine: Machine): Promise<Machine> {
  if (machine.status?.addresses?.length) return machine;
  const { apiGroup, kind, name } = machine.spec.infrastructureRef;
  const resource = await resolveKind(kube, apiGroup, kind);
  const found = resource && (await kube.get<AnyObject>(resource, { namespace: machine.metadata.namespace, name }));
  const addresses: unknown = found?.status?.['addresses'];
  if (!Array.isArray(addresses)) return machine;
  return { ...machine, status: { ...machine.status, addresses: addresses as MachineAddress[] } };
}
