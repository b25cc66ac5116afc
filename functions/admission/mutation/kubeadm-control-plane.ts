import { etcdMode, specEndpoints, withEndpoints } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import {
  asControlPlane,
  PLACEHOLDER_ENDPOINT,
  type KubeadmControlPlane,
} from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { ensureAnnotation } from './annotations.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { admittedEndpoints, isClientOf, needsHold } from './control-plane.ts';

/** All that the webhook does to a KubeadmControlPlane. It sees only those that have the label, or are losing it. */

const FIELD = `metadata.labels["${LABEL.usesEtcd}"]`;

export const etcdNamedBy = (object?: KubeadmControlPlane): string | undefined =>
  object?.metadata.labels?.[LABEL.usesEtcd];

/** `etcd` is the EtcdCluster that the written object names, if it exists and could be read. */
export function mutateKubeadmControlPlane(
  written: KubeadmControlPlane,
  stored: KubeadmControlPlane | undefined,
  etcd: EtcdCluster | undefined,
): KubeadmControlPlane {
  const view = asControlPlane({ ...written, spec: withEndpoints(written.spec, specEndpoints(written.spec)) });
  if (!view) return withoutHold(written);
  // One that opts in later has the published endpoints already, or is refused.
  const before = stored && asControlPlane({ ...stored, metadata: written.metadata });
  const endpoints = admittedEndpoints(view, before, etcd);
  const empty = endpoints.length === 0;
  const mutated = { ...written, spec: withEndpoints(written.spec, empty ? [PLACEHOLDER_ENDPOINT] : endpoints) };
  // Whoever orchestrates, no machine may boot on the placeholder.
  const held = empty ? !isDeleting(stored ?? written) : needsHold(written, stored, etcd);
  return held ? ensureAnnotation(mutated, ANNOTATION.paused, HOLD) : mutated;
}

/** Nobody would be left to lift it. */
function withoutHold(written: KubeadmControlPlane): KubeadmControlPlane {
  const { [ANNOTATION.paused]: pause, ...annotations } = written.metadata.annotations ?? {};
  return pause === HOLD ? { ...written, metadata: { ...written.metadata, annotations } } : written;
}

export function optInErrors(
  written: KubeadmControlPlane,
  stored: KubeadmControlPlane | undefined,
  etcd: EtcdCluster | undefined,
): ValidationError[] {
  const name = etcdNamedBy(written);
  if (name === etcdNamedBy(stored)) return [];
  const advice = name === undefined ? obstacleToLeaving(written, stored) : obstacle(name, written, stored, etcd);
  return advice === undefined ? [] : [{ field: FIELD, value: name, advice }];
}

/** The manifest may still have a placeholder, which nothing would keep out any more. */
function obstacleToLeaving(written: KubeadmControlPlane, stored = written): string | undefined {
  const endpoints = specEndpoints(stored.spec);
  if (sameEndpoints(specEndpoints(written.spec), endpoints)) return undefined;
  return `can't be removed in a write that changes the endpoints. Put the present ones in it: ${endpoints.join(', ')}.`;
}

function obstacle(
  name: string,
  written: KubeadmControlPlane,
  stored?: KubeadmControlPlane,
  etcd?: EtcdCluster,
): string | undefined {
  if (name === '') return 'is empty. Give the name of an EtcdCluster in this namespace, or remove the label.';
  if (
    written.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.local ||
    (stored && etcdMode(stored.spec) === 'stacked')
  )
    return 'is for external etcd, and this control plane has stacked etcd. Remove the label, or create a new cluster.';
  if (!stored) return undefined;
  if (sameEndpoints(specEndpoints(stored.spec), [PLACEHOLDER_ENDPOINT]) || isClientOf(stored, etcd)) return undefined;
  return (
    'would move this control plane to another etcd, and leave its data behind. ' +
    "Set the label when you create it, or when its endpoints are those in that EtcdCluster's status."
  );
}
