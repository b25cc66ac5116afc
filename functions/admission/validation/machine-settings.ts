import type { ControlPlane, ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { CERTIFICATE_DAYS } from '../../../lib/api/kubeadm-config.ts';
import { nameFromTemplate } from '../../../lib/api/machine-names.ts';
import { wantedMetadata } from '../../model/machine-metadata.ts';
import { clusterNameOf } from '../../model/world.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** The rules for the names, taints, readiness gates and renewal of a ControlPlane's Machines. */
export function machineSettingErrors(controlPlane: ControlPlane): ValidationError[] {
  return [
    ...namingErrors(controlPlane),
    ...taintErrors(controlPlane.spec),
    ...gateErrors(controlPlane),
    ...renewalErrors(controlPlane.spec),
  ];
}

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

function namingErrors(controlPlane: ControlPlane): ValidationError[] {
  const template = controlPlane.spec.machineNaming?.template;
  if (template === undefined) return [];
  const error = (advice: string): ValidationError[] => [
    { field: 'spec.machineNaming.template', value: template, advice },
  ];
  // Each part is rendered apart, because a name that is too long is cut short.
  const parts = template.match(/\{\{.*?(\}\}|$)/g) ?? [];
  const unknown = parts.find((part) => nameFromTemplate(part, { name: 'a' }, 'a', 1).includes('{'));
  if (unknown !== undefined) {
    return error(`has ${unknown}. Use only {{ .cluster.name }}, {{ .kubeadmControlPlane.name }} and {{ .random }}.`);
  }
  // An object that uses `generateName` has no name yet during mutation.
  const cluster = { name: clusterNameOf(controlPlane) || 'cluster' };
  const name = nameFromTemplate(template, cluster, controlPlane.metadata.name || 'control-plane', 1);
  if (name.split('.').every((label) => DNS_LABEL.test(label))) return [];
  return error(`gives names such as ${name}. Use lower-case letters and digits, with dashes or dots between them.`);
}

// Cluster API refuses a Machine with one of these, which it or Kubernetes sets on Nodes.
const RESERVED_TAINTS = [
  /^node\.cluster\.x-k8s\.io\/(uninitialized|outdated-revision)$/,
  /^node\.kubernetes\.io\/(?!out-of-service$)/,
  /^node\.cloudprovider\.kubernetes\.io\//,
  /^node-role\.kubernetes\.io\/master$/,
];

function taintErrors({ machineTemplate }: ControlPlaneSpec): ValidationError[] {
  return (machineTemplate.spec.taints ?? []).flatMap(({ key }) => {
    const error = { field: 'spec.machineTemplate.spec.taints', value: key };
    if (RESERVED_TAINTS.some((reserved) => reserved.test(key)))
      return { ...error, advice: 'is reserved, so Cluster API would refuse the Machines. Use another key.' };
    return /^([^/]{1,253}\/)?[^/]{1,63}$/.test(key)
      ? []
      : { ...error, advice: 'is too long. Use at most 63 characters, after a prefix of at most 253.' };
  });
}

const MAX_GATES = 32;

function gateErrors(controlPlane: ControlPlane): ValidationError[] {
  const excess = wantedMetadata(controlPlane).readinessGates.length - MAX_GATES;
  if (excess <= 0) return [];
  const advice = `would give a Machine more than ${MAX_GATES} gates, with Quorate's own. Remove ${excess}.`;
  return [{ field: 'spec.machineTemplate.spec.readinessGates', value: undefined, advice }];
}

function renewalErrors({ rollout, kubeadmConfigSpec }: ControlPlaneSpec): ValidationError[] {
  const days = rollout?.before?.certificatesExpiryDays;
  const lifetime = kubeadmConfigSpec?.clusterConfiguration?.certificateValidityPeriodDays ?? CERTIFICATE_DAYS;
  if (days === undefined || days < lifetime) return [];
  const advice = `would make each new machine outdated at once, as its certificates last ${lifetime} days. Use fewer days.`;
  return [{ field: 'spec.rollout.before.certificatesExpiryDays', value: days, advice }];
}
