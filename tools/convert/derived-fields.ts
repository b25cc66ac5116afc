import { isEmptyValue, textOf, valueAt, type Mapping } from '../../lib/manifests/values.ts';
import { dotted, type ObjectEditor } from './object-editor.ts';

/** The fields of v1beta1's `kubeadmConfigSpec` that v1beta2 does without. */

const FROM_CLUSTER = [
  { field: 'clusterName', source: 'metadata.name' },
  { field: 'networking.dnsDomain', source: 'spec.clusterNetwork.serviceDomain', unset: 'cluster.local' },
  { field: 'networking.podSubnet', source: 'spec.clusterNetwork.pods.cidrBlocks' },
  { field: 'networking.serviceSubnet', source: 'spec.clusterNetwork.services.cidrBlocks', unset: '10.96.0.0/12' },
];

const PARTS = ['clusterConfiguration', 'initConfiguration', 'joinConfiguration'];

const WITHOUT_EFFECT = [
  { field: 'clusterConfiguration.kubernetesVersion', reason: 'It comes from spec.version.' },
  { field: 'useExperimentalRetryJoin', reason: 'Cluster API ignores it since 1.11.' },
  ...PARTS.flatMap((part) => [`${part}.apiVersion`, `${part}.kind`]).map((field) => ({
    field,
    reason: "kubeadm's format follows from spec.version.",
  })),
];

/** Their paths in a spec. */
export const DERIVED_FIELDS = [
  ...FROM_CLUSTER.map(({ field }) => `clusterConfiguration.${field.split('.')[0]}`),
  ...WITHOUT_EFFECT.map(({ field }) => field),
].map((field) => `kubeadmConfigSpec.${field}`);

/** Removes them. One is lost only if its new source gives another value, or is not in the input. */
export function dropDerivedFields(editor: ObjectEditor, spec: string, cluster: Mapping | undefined): void {
  const kubeadm = `${spec}.kubeadmConfigSpec`;
  const replaceBy = (field: string, value: string | undefined, reason: string): void => {
    const path = dotted(`${kubeadm}.clusterConfiguration.${field}`);
    const own = editor.get(path);
    if (isEmptyValue(own) || (value !== undefined && textOf(own) === value)) editor.remove(path);
    // These hold no secret, so the note can say what is lost.
    else editor.drop(path, `That value is ${JSON.stringify(textOf(own))}. ${reason}`);
  };
  for (const { field, source, unset } of FROM_CLUSTER) {
    const given = [valueAt(cluster, dotted(source)) ?? []].flat().map(textOf).join(',');
    const state = given ? `is ${JSON.stringify(given)}` : 'is not set';
    const reason = `The new one comes from the Cluster's ${source}, which ${cluster ? state : 'is not in the input'}.`;
    replaceBy(field, given || unset, reason);
  }
  for (const { field, reason } of WITHOUT_EFFECT) editor.leaveOut(dotted(`${kubeadm}.${field}`), reason);
}
