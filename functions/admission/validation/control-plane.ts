import type { Machine } from '../../../lib/api/cluster-api.ts';
import { etcdMode, specEndpoints, type ControlPlane, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { API_SERVER_OWNED_FLAGS, etcdVariable, STACKED_ETCD_OWNED_FLAGS } from '../../../lib/api/owned-flags.ts';
import { isEndpoint } from '../../../lib/etcd/endpoints.ts';
import { existing } from '../review/moved-objects.ts';
import { backupErrors } from './backup.ts';
import { kubeadmErrors } from './bootstrap.ts';
import { changeErrors } from './control-plane-update.ts';
import {
  CONFIGURATION,
  flagErrors,
  machineMetadataErrors,
  nameErrors,
  newErrors,
  replicaErrors,
  type ValidationError,
} from '../review/validation-error.ts';
import { IMAGE_TAG, imageTagOf } from './stacked-etcd-version.ts';
import { clientTlsErrors } from './tls-flags.ts';
import { unsupportedErrors, versionFormatErrors } from '../versions.ts';

/** `machines` are the ControlPlane's own, if they could be read. */
export function validateControlPlane(
  written: ControlPlane,
  stored: ControlPlane | undefined,
  machines?: Machine[],
): ValidationError[] {
  return [
    ...newErrors(errorsOf, written, existing(written, stored)),
    ...(stored ? changeErrors(written.spec, stored, machines) : []),
  ];
}

function errorsOf(controlPlane: ControlPlane): ValidationError[] {
  const { spec } = controlPlane;
  const mode = etcdMode(spec);
  return [
    ...nameErrors(controlPlane),
    ...replicaErrors(spec.replicas ?? 1, mode === 'stacked'),
    // Mutation adds the `v`, which must not make an old error look new.
    ...versionFormatErrors(spec.version.replace(/^v/, ''), 'v1.34.3'),
    ...unsupportedErrors('Kubernetes', 'spec.version', spec.version.replace(/^v/, '')),
    ...unsupportedErrors('etcd', IMAGE_TAG, imageTagOf(spec)),
    ...(mode === 'stacked' ? surgeErrors(spec) : localEtcdErrors(spec)),
    ...(mode === 'unmanaged' ? endpointErrors(spec) : []),
    ...careErrors(spec),
    ...ownedFlagErrors(spec),
    ...kubeadmErrors(spec.kubeadmConfigSpec),
    ...machineMetadataErrors(spec.machineTemplate.metadata),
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
      ? 'has no TLS, which kubeadm refuses. Serve etcd over TLS, and use https://.'
      : 'is not a client URL. Give only a scheme, a host and a port, such as https://10.0.0.5:2379.';
    return { field, value: withoutCredentials(endpoint), advice, inCrd: plain };
  });
}

/** A refusal reaches audit logs and the output of CI. */
function withoutCredentials(endpoint: string): string {
  const at = endpoint.lastIndexOf('@');
  const shown = at < 0 ? endpoint : `${/^\w+:\/\//.exec(endpoint)?.[0] ?? ''}[redacted]${endpoint.slice(at)}`;
  return shown.replace(/\?.*/s, '?[redacted]');
}

function surgeErrors({ replicas = 1, rollout }: ControlPlaneSpec): ValidationError[] {
  if (rollout?.strategy?.rollingUpdate?.maxSurge !== 0 || replicas >= 3) return [];
  const advice = `removes a member first, which stacked etcd can't afford with replicas: ${replicas}. Use 1, or at least 3 replicas.`;
  return [{ field: 'spec.rollout.strategy.rollingUpdate.maxSurge', value: 0, advice, inCrd: true }];
}

function localEtcdErrors(spec: ControlPlaneSpec): ValidationError[] {
  if (!spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.local) return [];
  const advice = 'is only for stacked etcd, and this control plane has external etcd. Remove it.';
  return [{ field: `${CONFIGURATION}.etcd`, value: 'local', advice, inCrd: true }];
}

function careErrors(spec: ControlPlaneSpec): ValidationError[] {
  const { backup } = spec.stackedEtcd ?? {};
  if (!backup || etcdMode(spec) === 'stacked') return backupErrors('spec.stackedEtcd.backup', backup);
  const advice = "is only for stacked etcd, and would back nothing up. Set the EtcdCluster's spec.backup instead.";
  return [{ field: 'spec.stackedEtcd.backup', value: undefined, advice }];
}

function ownedFlagErrors(spec: ControlPlaneSpec): ValidationError[] {
  const { apiServer, etcd } = spec.kubeadmConfigSpec?.clusterConfiguration ?? {};
  const useEtcd = (): string =>
    'is a flag that Quorate controls. Remove it, and use spec.etcdClusterRef or etcd.external.';
  const remove = (): string => "would override a member's address or cluster, which Quorate relies on. Remove it.";
  const variables = (etcd?.local?.extraEnvs ?? []).filter(({ name }) =>
    STACKED_ETCD_OWNED_FLAGS.some((flag) => etcdVariable(flag) === name),
  );
  return [
    ...flagErrors(`${CONFIGURATION}.apiServer.extraArgs`, apiServer?.extraArgs, API_SERVER_OWNED_FLAGS, useEtcd),
    ...flagErrors(`${CONFIGURATION}.etcd.local.extraArgs`, etcd?.local?.extraArgs, STACKED_ETCD_OWNED_FLAGS, remove),
    ...clientTlsErrors(`${CONFIGURATION}.etcd.local.extraArgs`, etcd?.local?.extraArgs),
    ...variables.map(({ name }) => ({ field: `${CONFIGURATION}.etcd.local.extraEnvs`, value: name, advice: remove() })),
  ];
}
