import { etcdMode, specEndpoints } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { PLACEHOLDER_ENDPOINT, type KubeadmControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { hasStableSpec } from '../../model/forwarders.ts';
import { isClientOf } from '../mutation/handshake.ts';
import { etcdNamedBy, isBeingRestored } from '../mutation/kubeadm-control-plane.ts';
import type { ValidationError } from '../review/validation-error.ts';

const FIELD = `metadata.labels["${LABEL.usesEtcd}"]`;

/** Checks a write that adds, changes or removes the label by which a KubeadmControlPlane uses an EtcdCluster. */
export function validateKubeadmControlPlane(
  written: KubeadmControlPlane,
  stored: KubeadmControlPlane | undefined,
  etcd: EtcdCluster | undefined,
): ValidationError[] {
  const name = etcdNamedBy(written);
  if (name === etcdNamedBy(stored)) return [];
  const advice = name === undefined ? optOutProblem(written, stored, etcd) : optInProblem(name, written, stored, etcd);
  return advice === undefined ? [] : [{ field: FIELD, value: name, advice }];
}

function optOutProblem(written: KubeadmControlPlane, stored = written, etcd?: EtcdCluster): string | undefined {
  if (isBeingRestored(etcd))
    return "can't be removed while etcd is being restored, because only Quorate can start the first machine. Wait for the restore to end.";
  if (etcd && hasStableSpec({ controlPlane: stored }))
    return "can't be removed while it has the stable endpoints, which only Quorate keeps working. First set the EtcdCluster's spec.endpointMode to Direct.";
  // The user's manifest may still have a placeholder, which the webhook would no longer replace.
  const endpoints = specEndpoints(stored.spec);
  if (sameEndpoints(specEndpoints(written.spec), endpoints)) return undefined;
  return `can't be removed in a write that changes the endpoints. Keep the present ones in your manifest: ${endpoints.join(', ')}.`;
}

function optInProblem(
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
    "Add the label only to a new control plane, or to one whose endpoints are those in the EtcdCluster's status."
  );
}
