import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { isMapping, type Mapping, type Text } from '../../lib/manifests/values.ts';
import { dotted, ObjectEditor, withPrefix, type Move } from './object-editor.ts';
import { toSeconds } from './durations.ts';
import { ENDPOINTS, realEndpoints } from './related-objects.ts';
import { dropUnknownFields, type Advice } from './unknown-fields.ts';
import { convertKubeadmSpec } from './kubeadm-spec.ts';
import { convertInfrastructureRef, requireCloudConfig } from './machines.ts';
import { annotation, changeKind, dropServerFields } from './metadata.ts';

const MAX_SURGE = 'rollout.strategy.rollingUpdate.maxSurge';
const USES_ETCD = ['metadata', 'labels', LABEL.usesEtcd];

const MOVES: Move[] = withPrefix('spec', [
  { from: 'machineTemplate.infrastructureRef', to: 'machineTemplate.spec.infrastructureRef' },
  ...['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map((name) => ({
    from: `machineTemplate.${name}`,
    to: `machineTemplate.spec.deletion.${name}Seconds`,
    convert: toSeconds,
  })),
  { from: 'rolloutAfter', to: 'rollout.after' },
  { from: 'rolloutStrategy', to: 'rollout.strategy' },
  { from: MAX_SURGE, to: MAX_SURGE, convert: (surge) => (surge === '0' || surge === '1' ? Number(surge) : surge) },
  { from: 'remediationStrategy.maxRetry', to: 'remediation.maxRetry' },
  ...['retryPeriod', 'minHealthyPeriod'].map((name) => ({
    from: `remediationStrategy.${name}`,
    to: `remediation.${name}Seconds`,
    convert: toSeconds,
  })),
]);

const NAMING = 'Quorate names new machines <cluster>-cp-<number>.';
const ADVICE: Advice = {
  networking: "It comes from the Cluster's spec.clusterNetwork.",
  kubernetesVersion: 'It comes from spec.version.',
  clusterName: "It is the Cluster's name.",
  certificatesDir: 'Certificates are in /etc/kubernetes/pki.',
  machineNaming: NAMING,
  machineNamingStrategy: NAMING,
};

/** `etcd` names the EtcdCluster that holds its data, if one does. */
export function toControlPlane(original: Mapping, etcd: Text | undefined): ObjectEditor {
  const editor = new ObjectEditor(original);
  requireCloudConfig(editor, 'spec.kubeadmConfigSpec.format');
  changeKind(editor, 'ControlPlane');
  for (const move of MOVES) editor.move(move);
  convertInfrastructureRef(editor);
  convertKubeadmSpec(editor, 'spec.kubeadmConfigSpec');
  const strategy = editor.get(dotted('spec.rollout.strategy'));
  if (isMapping(strategy)) strategy['type'] ||= 'RollingUpdate';
  const name = editor.remove(USES_ETCD) ?? etcd;
  if (name !== undefined) useEtcdCluster(editor, name);
  dropUnknownFields(editor, ['spec'], ControlPlaneSpec, ADVICE);
  return editor;
}

function useEtcdCluster(editor: ObjectEditor, name: unknown): void {
  if (realEndpoints(editor.object).length === 0) editor.remove(ENDPOINTS);
  else editor.drop(ENDPOINTS, 'Quorate fills in those of the EtcdCluster.');
  editor.add(['spec', 'etcdClusterRef'], { name });
  noteManualOrchestration(editor);
}

/** Keeps the KubeadmControlPlane, and adds the label that makes it use an EtcdCluster. */
export function optIn(original: Mapping, etcd: Text | undefined): ObjectEditor {
  const editor = new ObjectEditor(original);
  dropServerFields(editor);
  if (etcd !== undefined) editor.set(USES_ETCD, etcd);
  if (editor.get(USES_ETCD) === undefined)
    editor.note([], 'gets no EtcdCluster, since nothing in the input gives it an EtcdadmCluster.');
  else noteManualOrchestration(editor);
  return editor;
}

function noteManualOrchestration(editor: ObjectEditor): void {
  const path = annotation(ANNOTATION.manualOrchestration);
  if (editor.get(path) === undefined) return;
  editor.note(
    path,
    'is kept, so Quorate will not pause it while etcd replaces its members. Remove it unless another tool does that.',
  );
}
