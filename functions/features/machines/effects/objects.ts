import type { Machine } from '../../../../lib/api/cluster-api.ts';
import type { InfrastructureRef } from '../../../../lib/api/fields.ts';
import { ANNOTATION } from '../../../../lib/api/names.ts';
import { TRUST_ANNOTATION } from '../../../../lib/api/rotation.ts';
import { inheritedWatchFilter } from '../../../../lib/api/watch-filter.ts';
import type { Draft } from '../../../../lib/kube/api.ts';
import { ownerReference, timestamp, type AnyObject, type ObjectMeta } from '../../../../lib/kube/objects.ts';
import { prune } from '../../../../lib/kube/prune.ts';
import { selectorLabels, wantedMetadata } from '../../../model/machine-metadata.ts';
import type { NewMachine } from '../../../model/step.ts';
import type { MachineOwner } from '../../../model/world.ts';

export interface MachinePlan extends NewMachine {
  owner: MachineOwner;
  cluster: string;
}

export const bootstrapSecretName = (machine: string): string => `${machine}-bootstrap`;
export const machineKindOf = (template: InfrastructureRef): string => template.kind.replace(/Template$/, '');

/** A machine's parts are its infrastructure machine and its bootstrap data. The Machine later becomes their controller. */
export function partMetadata({ owner, cluster, machine }: MachinePlan): ObjectMeta {
  const { labels, annotations } = owner.spec.machineTemplate.metadata ?? {};
  return {
    name: machine,
    namespace: owner.metadata.namespace,
    labels: { ...inheritedWatchFilter(owner), ...labels, ...selectorLabels(owner, cluster) },
    annotations,
    ownerReferences: [ownerReference(owner)],
  };
}

export function infrastructureMachine(plan: MachinePlan, template: AnyObject): Draft<AnyObject> {
  const body = (template.spec?.['template'] ?? {}) as { metadata?: Partial<ObjectMeta>; spec?: AnyObject['spec'] };
  const own = partMetadata(plan);
  const annotations = {
    ...body.metadata?.annotations,
    ...own.annotations,
    [ANNOTATION.clonedFromName]: plan.template.name,
    [ANNOTATION.clonedFromGroupKind]: `${plan.template.kind}.${plan.template.apiGroup}`,
  };
  return { metadata: { ...own, labels: { ...body.metadata?.labels, ...own.labels }, annotations }, spec: body.spec };
}

export interface MachineParts {
  bootstrap: Machine['spec']['bootstrap'];
  version?: string;
  isFirst: boolean;
  /** The backup that it restores before it is allowed to start. */
  trialOf?: string;
  bootCertificate?: string;
  etcdEndpoints?: string[];
  etcdClientExpiresAt?: number;
}

export function machineObject(plan: MachinePlan, parts: MachineParts): Draft<Machine> {
  const { owner, cluster, machine, template } = plan;
  const { annotations, deletion, readinessGates, taints } = wantedMetadata(owner);
  const own = {
    [ANNOTATION.revision]: plan.revision,
    [ANNOTATION.machineNumber]: plan.number?.toString(),
    [ANNOTATION.rolloutAfter]: plan.rolloutAfter,
    [ANNOTATION.madeForRestore]: plan.forRestore?.toString(),
    [TRUST_ANNOTATION]: plan.trust || undefined,
    [ANNOTATION.etcdClientExpiry]: parts.etcdClientExpiresAt && timestamp(parts.etcdClientExpiresAt),
    [ANNOTATION.restoreTrial]: parts.trialOf,
    [ANNOTATION.bootCertificate]: parts.bootCertificate,
    [ANNOTATION.founder]: parts.isFirst ? '' : undefined,
    [ANNOTATION.etcdEndpoints]: parts.etcdEndpoints?.join(','),
  };
  return prune({
    metadata: {
      ...partMetadata(plan),
      annotations: { ...annotations, ...own } as Record<string, string>,
      ownerReferences: [ownerReference(owner, 'controller')],
    },
    spec: {
      clusterName: cluster,
      bootstrap: parts.bootstrap,
      infrastructureRef: { apiGroup: template.apiGroup, kind: machineKindOf(template), name: machine },
      version: parts.version,
      failureDomain: plan.failureDomain,
      deletion,
      readinessGates,
      taints,
    },
  });
}
