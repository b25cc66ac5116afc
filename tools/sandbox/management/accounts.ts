import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import type { KubeObject } from '../../../lib/kube/objects.ts';

/** Quorate runs in the sandbox with the permissions that the chart gives it, and no others. */

const MANIFESTS = new URL('../../../deploy/manifests/quorate.yaml', import.meta.url);
const KINDS = ['ServiceAccount', 'Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'];

export function chartAccounts(): { namespace: KubeObject; permissions: KubeObject[] } {
  const objects = parseAllDocuments(readFileSync(MANIFESTS, 'utf8')).map((document) => document.toJS() as KubeObject);
  const namespace = objects.find(({ kind }) => kind === 'Namespace');
  if (!namespace) throw new Error(`${MANIFESTS.pathname} has no Namespace`);
  return { namespace, permissions: objects.filter(({ kind }) => KINDS.includes(kind)) };
}
