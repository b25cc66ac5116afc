import type { Machine } from '../../lib/api/cluster-api.ts';
import type { InfrastructureRef } from '../../lib/api/fields.ts';
import { ANNOTATION, LABEL, MANAGER, SECRET_TYPE } from '../../lib/api/names.ts';
import type { Draft } from '../../lib/kube/api.ts';
import { ownerReference, timestamp, type AnyObject, type ObjectMeta, type Secret } from '../../lib/kube/objects.ts';
import { prune } from '../../lib/kube/prune.ts';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { selectorLabels, upkeep } from './machine-metadata.ts';

/** What was decided about a machine when its number was claimed. All its objects bear its name. */
export interface NewMachine {
  machine: string;
  revision: string;
  template: InfrastructureRef;
  failureDomain?: string;
  rolloutAfter?: string;
  forRestore?: number;
}

export interface MachineOrder extends NewMachine {
  owner: ControlPlane | EtcdCluster;
  cluster: string;
}

export const bootstrapSecretName = (machine: string): string => `${machine}-bootstrap`;
export const machineKindOf = (template: InfrastructureRef): string => template.kind.replace(/Template$/, '');

/** The owner is not their controller: the Machine takes that place. */
export function partMetadata({ owner, cluster, machine }: MachineOrder): ObjectMeta {
  const { labels, annotations } = owner.spec.machineTemplate.metadata ?? {};
  return {
    name: machine,
    namespace: owner.metadata.namespace,
    labels: { ...labels, ...selectorLabels(owner, cluster) },
    annotations,
    ownerReferences: [ownerReference(owner)],
  };
}

export function bootstrapSecret(order: MachineOrder, cloudConfig: string): Draft<Secret> {
  const labels = { [LABEL.clusterName]: order.cluster, [LABEL.managedBy]: MANAGER };
  return {
    metadata: { ...partMetadata(order), name: bootstrapSecretName(order.machine), labels, annotations: undefined },
    type: SECRET_TYPE,
    stringData: { value: cloudConfig, format: 'cloud-config' },
  };
}

export function infrastructureMachine(order: MachineOrder, template: AnyObject): Draft<AnyObject> {
  const body = (template.spec?.['template'] ?? {}) as { metadata?: Partial<ObjectMeta>; spec?: AnyObject['spec'] };
  const own = partMetadata(order);
  const annotations = {
    ...body.metadata?.annotations,
    ...own.annotations,
    [ANNOTATION.clonedFromName]: order.template.name,
    [ANNOTATION.clonedFromGroupKind]: `${order.template.kind}.${order.template.apiGroup}`,
  };
  return { metadata: { ...own, labels: { ...body.metadata?.labels, ...own.labels }, annotations }, spec: body.spec };
}

export interface MachineParts {
  bootstrap: Machine['spec']['bootstrap'];
  version?: string;
  founder: boolean;
  etcdEndpoints?: string[];
  etcdClientExpiresAt?: number;
}

export function machineObject(order: MachineOrder, parts: MachineParts): Draft<Machine> {
  const { owner, cluster, machine, template } = order;
  const { annotations, deletion } = upkeep(owner);
  const stamps = {
    [ANNOTATION.revision]: order.revision,
    [ANNOTATION.rolloutAfter]: order.rolloutAfter,
    [ANNOTATION.madeForRestore]: order.forRestore?.toString(),
    [ANNOTATION.etcdClientExpiry]: parts.etcdClientExpiresAt && timestamp(parts.etcdClientExpiresAt),
    [ANNOTATION.founder]: parts.founder ? '' : undefined,
    [ANNOTATION.etcdEndpoints]: parts.etcdEndpoints?.join(','),
  };
  return prune({
    metadata: {
      ...partMetadata(order),
      annotations: { ...annotations, ...stamps } as Record<string, string>,
      ownerReferences: [ownerReference(owner, 'controller')],
    },
    spec: {
      clusterName: cluster,
      bootstrap: parts.bootstrap,
      infrastructureRef: { apiGroup: template.apiGroup, kind: machineKindOf(template), name: machine },
      version: parts.version,
      failureDomain: order.failureDomain,
      deletion,
    },
  });
}
