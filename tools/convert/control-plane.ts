import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { isMapping, type Mapping, type Text } from '../../lib/manifests/values.ts';
import { dotted, Draft, under, type Move } from './draft.ts';
import { toSeconds } from './durations.ts';
import { ENDPOINTS, realEndpoints } from './family.ts';
import { fit, type Advice } from './fit.ts';
import { reshapeKubeadmSpec } from './kubeadm-spec.ts';
import { reshapeInfrastructureRef, requireCloudConfig } from './machines.ts';
import { annotation, becomeKind, dropServerFields } from './metadata.ts';

const MAX_SURGE = 'rollout.strategy.rollingUpdate.maxSurge';
const USES_ETCD = ['metadata', 'labels', LABEL.usesEtcd];

const MOVES: Move[] = under('spec', [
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
export function toControlPlane(original: Mapping, etcd: Text | undefined): Draft {
  const draft = new Draft(original);
  requireCloudConfig(draft, 'spec.kubeadmConfigSpec.format');
  becomeKind(draft, 'ControlPlane');
  for (const move of MOVES) draft.move(move);
  reshapeInfrastructureRef(draft);
  reshapeKubeadmSpec(draft, 'spec.kubeadmConfigSpec');
  const strategy = draft.get(dotted('spec.rollout.strategy'));
  if (isMapping(strategy)) strategy['type'] ||= 'RollingUpdate';
  const name = draft.take(USES_ETCD) ?? etcd;
  if (name !== undefined) useEtcdCluster(draft, name);
  fit(draft, ['spec'], ControlPlaneSpec, ADVICE);
  return draft;
}

function useEtcdCluster(draft: Draft, name: unknown): void {
  if (realEndpoints(draft.object).length === 0) draft.take(ENDPOINTS);
  else draft.drop(ENDPOINTS, 'Quorate fills in those of the EtcdCluster.');
  draft.add(['spec', 'etcdClusterRef'], { name });
  noteManualOrchestration(draft);
}

/** The KubeadmControlPlane itself, with the label that lets it use an EtcdCluster. */
export function optIn(original: Mapping, etcd: Text | undefined): Draft {
  const draft = new Draft(original);
  dropServerFields(draft);
  if (etcd !== undefined) draft.set(USES_ETCD, etcd);
  if (draft.get(USES_ETCD) === undefined)
    draft.note([], 'is not opted in, since nothing here gives it an EtcdadmCluster.');
  else noteManualOrchestration(draft);
  return draft;
}

function noteManualOrchestration(draft: Draft): void {
  const path = annotation(ANNOTATION.manualOrchestration);
  if (draft.get(path) === undefined) return;
  draft.note(path, 'is kept, so Quorate will not hold it while etcd rolls. Remove it unless another tool does that.');
}
