import { setTimeout as sleep } from 'node:timers/promises';
import { BOOTSTRAP_GROUP } from '../../../lib/api/cluster-api.ts';
import { quorateCrds } from '../../../lib/api/crds.ts';
import { GROUP } from '../../../lib/api/names.ts';
import { webhookConfigurations } from '../../../lib/api/webhook-registration.ts';
import { hasReason, type KubeApi } from '../../../lib/kube/api.ts';
import { findCondition, type AnyObject, type Condition, type KubeObject } from '../../../lib/kube/objects.ts';
import { CRDS, resource } from '../../../lib/kube/resources.ts';
import { clusterApiCrds } from '../cluster-api/crds.ts';
import { INFRASTRUCTURE_GROUP, providerCrds } from '../provider/api.ts';
import { OPERATOR_USER } from './access.ts';
import type { Supervision } from './context.ts';
import { PORTS } from './network.ts';

interface Crd extends KubeObject {
  status?: { conditions?: Condition[] };
}

const RBAC = 'rbac.authorization.k8s.io';
const READ = ['get', 'list', 'watch'];
const WRITE = [...READ, 'create', 'update', 'patch', 'delete'];
const ESTABLISH_DEADLINE_MS = 60_000;

/** Puts the CRDs, Quorate's permissions and the webhook's registration into the management cluster. */
export async function install({ network, settings }: Supervision, kube: KubeApi, caCert: string): Promise<void> {
  const webhooks = webhookConfigurations(`https://${network.host}:${PORTS.webhook}`, caCert);
  const objects = [...operatorPermissions(), ...(settings.withOperator ? webhooks : [])];
  await Promise.all(objects.map((object) => kube.create(resource(object.apiVersion, object.kind), object)));
  await Promise.all([...quorateCrds(), ...clusterApiCrds(), ...providerCrds()].map((crd) => establish(kube, crd)));
}

function operatorPermissions(): KubeObject[] {
  const named = { apiVersion: `${RBAC}/v1`, metadata: { name: 'quorate' } };
  const rules = [
    { apiGroups: [GROUP, 'cluster.x-k8s.io', BOOTSTRAP_GROUP, INFRASTRUCTURE_GROUP], resources: ['*'], verbs: WRITE },
    { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: WRITE },
    { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: WRITE },
    { apiGroups: ['apiextensions.k8s.io'], resources: [CRDS.plural], verbs: READ },
  ];
  const role = { ...named, kind: 'ClusterRole', rules };
  const binding = {
    ...named,
    kind: 'ClusterRoleBinding',
    roleRef: { apiGroup: RBAC, kind: role.kind, name: role.metadata.name },
    subjects: [{ apiGroup: RBAC, kind: 'User', name: OPERATOR_USER }],
  };
  return [role, binding];
}

async function establish(kube: KubeApi, crd: AnyObject): Promise<void> {
  await kube.create(CRDS, crd);
  const deadline = Date.now() + ESTABLISH_DEADLINE_MS;
  while (!(await backdate(kube, crd.metadata.name))) {
    if (Date.now() > deadline) throw new Error(`The CRD ${crd.metadata.name} was not established`);
    await sleep(50);
  }
}

/**
 * An API server delays every create by 2 s while a CRD is under 5 s old, for the sake of its peers. This one has none.
 * Gives false until the CRD is established.
 */
async function backdate(kube: KubeApi, name: string): Promise<boolean> {
  const crd = await kube.get(resource<Crd>(CRDS.apiVersion, CRDS.kind), { name });
  if (!crd || findCondition(crd, 'Established')?.status !== 'True') return false;
  const lastTransitionTime = new Date(Date.now() - 10_000).toISOString();
  const conditions = crd.status?.conditions?.map((condition) => ({ ...condition, lastTransitionTime }));
  const { resourceVersion } = crd.metadata;
  try {
    await kube.patch(CRDS, { name }, { metadata: { resourceVersion }, status: { conditions } }, 'status');
    return true;
  } catch (error) {
    if (hasReason(error, 'Conflict')) return false;
    throw error;
  }
}
