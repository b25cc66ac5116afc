import { format } from 'node:util';
import { RULE_MESSAGES } from '../../../lib/api/cel-rules.ts';
import type { Machine } from '../../../lib/api/cluster-api.ts';
import {
  etcdMode,
  specEndpoints,
  type ControlPlane,
  type ControlPlaneSpec,
  type EtcdMode,
} from '../../../lib/api/control-plane.ts';
import { API_SERVER_OWNED_FLAGS, etcdVariable, STACKED_ETCD_OWNED_FLAGS } from '../../../lib/api/owned-flags.ts';
import { isEndpoint } from '../../../lib/etcd/endpoints.ts';
import { baselineOf } from '../review/moved-objects.ts';
import { backupErrors } from './backup.ts';
import { kubeadmErrors } from './bootstrap.ts';
import { updateErrors } from './control-plane-update.ts';
import {
  CONFIGURATION,
  flagErrors,
  machineMetadataErrors,
  memberCountErrors,
  nameErrors,
  replicaErrors,
  withoutOwned,
  windowErrors,
} from './common.ts';
import { flagValueErrors, withoutVariables } from './etcd-flags.ts';
import { joinErrors } from './kubeadm-join.ts';
import { machineSettingErrors } from './machine-settings.ts';
import { infrastructureRefErrors } from './machine-template.ts';
import { newErrors, type ValidationError } from '../review/validation-error.ts';
import { IMAGE_TAG, imageTagOf } from './stacked-etcd-version.ts';
import { clientTlsErrors } from './tls-flags.ts';
import { unsupportedErrors, versionFormatErrors } from './versions.ts';

const STACKED_BACKUP = 'spec.stackedEtcd.backup';

/** `machines` are the ControlPlane's own, if they could be read. */
export function validateControlPlane(
  written: ControlPlane,
  stored: ControlPlane | undefined,
  machines?: Machine[],
): ValidationError[] {
  return [
    ...newErrors(errorsOf, written, baselineOf(written, stored)),
    ...(stored ? updateErrors(written.spec, stored, machines) : []),
  ];
}

type Check = (spec: ControlPlaneSpec) => ValidationError[];

const EXTERNAL_ETCD_RULES: Check[] = [
  ({ replicas }) => replicaErrors(replicas),
  localEtcdErrors,
  unusedBackupErrors,
  unusedRotationErrors,
];
const ETCD_MODE_RULES: Record<EtcdMode, Check[]> = {
  stacked: [
    ({ replicas }) => memberCountErrors(replicas),
    surgeErrors,
    (spec) => backupErrors(STACKED_BACKUP, spec.stackedEtcd?.backup),
  ],
  managed: EXTERNAL_ETCD_RULES,
  unmanaged: [...EXTERNAL_ETCD_RULES, endpointErrors],
};

function errorsOf(controlPlane: ControlPlane): ValidationError[] {
  const { spec } = controlPlane;
  return [
    ...nameErrors(controlPlane),
    ...ETCD_MODE_RULES[etcdMode(spec)].flatMap((rule) => rule(spec)),
    // Compare without the `v`: mutation adds it, and that must not make a stored error look new.
    ...versionFormatErrors(spec.version.replace(/^v/, ''), 'v1.34.3'),
    ...unsupportedErrors('Kubernetes', 'spec.version', spec.version.replace(/^v/, '')),
    ...unsupportedErrors('etcd', IMAGE_TAG, imageTagOf(spec)),
    ...extraArgsErrors(spec),
    ...kubeadmErrors(spec.kubeadmConfigSpec),
    ...joinErrors(spec.kubeadmConfigSpec),
    ...machineSettingErrors(controlPlane),
    ...infrastructureRefErrors(spec.machineTemplate.spec.infrastructureRef),
    ...machineMetadataErrors(spec.machineTemplate.metadata),
    ...windowErrors(spec.maintenanceWindow),
  ];
}

function endpointErrors(spec: ControlPlaneSpec): ValidationError[] {
  const field = `${CONFIGURATION}.etcd.external.endpoints`;
  const endpoints = specEndpoints(spec);
  if (endpoints.length === 0) {
    const advice =
      "is empty. List your etcd's client URLs, set spec.etcdClusterRef, or remove `external` for stacked etcd.";
    return [{ field, value: [], advice }];
  }
  return endpoints.flatMap((endpoint) => {
    const plain = endpoint.startsWith('http://');
    if (isEndpoint(endpoint) && !plain) return [];
    const advice = plain
      ? RULE_MESSAGES.plainHttp
      : 'is not a client URL. Give only a scheme, a host and a port, such as https://10.0.0.5:2379.';
    return { field, value: withoutCredentials(endpoint), advice, inCrd: plain };
  });
}

/** The error message may end up in audit logs and in the output of CI. */
function withoutCredentials(endpoint: string): string {
  const at = endpoint.lastIndexOf('@');
  const shown = at < 0 ? endpoint : `${/^\w+:\/\//.exec(endpoint)?.[0] ?? ''}[redacted]${endpoint.slice(at)}`;
  return shown.replace(/\?.*/s, '?[redacted]');
}

function surgeErrors({ replicas = 1, rollout }: ControlPlaneSpec): ValidationError[] {
  const value = rollout?.strategy?.rollingUpdate?.maxSurge ?? 1;
  if (value <= 2 && (value > 0 || replicas >= 3)) return [];
  const advice = value === 0 ? format(RULE_MESSAGES.noSurge, replicas) : RULE_MESSAGES.stackedSurge;
  return [{ field: 'spec.rollout.strategy.rollingUpdate.maxSurge', value, advice, inCrd: true }];
}

function localEtcdErrors(spec: ControlPlaneSpec): ValidationError[] {
  if (!spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.local) return [];
  return [{ field: `${CONFIGURATION}.etcd`, value: 'local', advice: RULE_MESSAGES.localEtcd, inCrd: true }];
}

function unusedBackupErrors(spec: ControlPlaneSpec): ValidationError[] {
  const { backup, initialBackup } = spec.stackedEtcd ?? {};
  const unused = (name: string, effect: string): ValidationError => ({
    field: `spec.stackedEtcd.${name}`,
    value: undefined,
    advice: `is only for stacked etcd, and would ${effect}. Set the EtcdCluster's spec.${name} instead.`,
  });
  return [
    ...(backup ? [unused('backup', 'back nothing up')] : []),
    ...(initialBackup === undefined ? [] : [unused('initialBackup', 'restore nothing')]),
  ];
}

function unusedRotationErrors(spec: ControlPlaneSpec): ValidationError[] {
  if (!spec.rotation?.etcd) return [];
  const instead = spec.etcdClusterTemplate ? 'spec.etcdClusterTemplate.spec' : "the EtcdCluster's spec";
  const remedy = spec.etcdClusterRef ? `Set ${instead}.rotation.etcd instead.` : 'Quorate does not run this etcd.';
  return [{ field: 'spec.rotation.etcd', value: undefined, advice: `is only for stacked etcd. ${remedy}` }];
}

function extraArgsErrors(spec: ControlPlaneSpec): ValidationError[] {
  const { apiServer, etcd } = spec.kubeadmConfigSpec?.clusterConfiguration ?? {};
  const useEtcd = (): string =>
    'is a flag that Quorate controls. Remove it, and use spec.etcdClusterRef or etcd.external.';
  const remove = (): string => "would override a member's address or cluster, which Quorate relies on. Remove it.";
  const literal = withoutVariables(withoutOwned(STACKED_ETCD_OWNED_FLAGS, etcd?.local?.extraArgs));
  const variables = (etcd?.local?.extraEnvs ?? []).filter(({ name }) =>
    STACKED_ETCD_OWNED_FLAGS.some((flag) => etcdVariable(flag) === name),
  );
  return [
    ...flagErrors(`${CONFIGURATION}.apiServer.extraArgs`, apiServer?.extraArgs, API_SERVER_OWNED_FLAGS, useEtcd),
    ...flagErrors(`${CONFIGURATION}.etcd.local.extraArgs`, etcd?.local?.extraArgs, STACKED_ETCD_OWNED_FLAGS, remove),
    ...flagValueErrors(`${CONFIGURATION}.etcd.local.extraArgs`, literal),
    ...clientTlsErrors(`${CONFIGURATION}.etcd.local.extraArgs`, etcd?.local?.extraArgs),
    ...variables.map(({ name }) => ({ field: `${CONFIGURATION}.etcd.local.extraEnvs`, value: name, advice: remove() })),
  ];
}
