import semver from 'semver';
import type { Draft } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';

interface ClusterRoleBinding extends KubeObject {
  roleRef: { apiGroup: string; kind: 'ClusterRole'; name: string };
  subjects: { apiGroup: string; kind: 'User' | 'Group'; name: string }[];
}

const RBAC = 'rbac.authorization.k8s.io';
export const CLUSTER_ROLE_BINDINGS = resource<ClusterRoleBinding>(`${RBAC}/v1`, 'ClusterRoleBinding');

function binding(name: string, role: string, kind: 'User' | 'Group', subject: string): Draft<ClusterRoleBinding> {
  return {
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [{ apiGroup: RBAC, kind, name: subject }],
  };
}

/** What `kubeadm upgrade` would add, and a machine with a newer kubeadm expects to find when it joins. */
export const KUBEADM_BINDINGS = [
  binding('kubeadm:cluster-admins', 'cluster-admin', 'Group', 'kubeadm:cluster-admins'),
  binding('kubeadm:apiserver-kubelet-client', 'system:kubelet-api-admin', 'User', 'kube-apiserver-kubelet-client'),
];

/** A cluster that has reached 1.38 has passed through a release of kubeadm that created both. */
export function bindingsFor(version: string): Draft<ClusterRoleBinding>[] {
  return semver.lt(semver.coerce(version) ?? version, '1.38.0') ? KUBEADM_BINDINGS : [];
}
