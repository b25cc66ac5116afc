import { setTimeout as sleep } from 'node:timers/promises';
import { quorateCrds } from '../../../lib/api/crds.ts';
import { webhookConfigurations } from '../../../lib/api/webhook-registration.ts';
import { hasReason, type KubeApi } from '../../../lib/kube/api.ts';
import { findCondition, type Condition, type KubeObject } from '../../../lib/kube/objects.ts';
import { CRDS, resource } from '../../../lib/kube/resources.ts';
import { clusterApiCrds } from '../crds/cluster-api.ts';
import type { Manager } from '../managers/components.ts';
import { providerCrds } from '../crds/provider.ts';
import { chartAccounts } from '../management/accounts.ts';
import type { SandboxContext } from '../management/context.ts';
import { PORTS } from '../network.ts';

interface Crd extends KubeObject {
  status?: { conditions?: Condition[] };
}

// Read on import, which happens while the API server starts.
const ACCOUNTS = chartAccounts();
const CRD_STATUSES = resource<Crd>(CRDS.apiVersion, CRDS.kind);
const ESTABLISH_DEADLINE_MS = 60_000;
const FAST_POLLING = { isReady: backdate, pollMs: 50 };
// Cluster API's own CRDs are so large that each read or write of one costs more time than `backdate` would save.
const SLOW_POLLING = { isReady: isEstablished, pollMs: 1000 };

/** Puts the CRDs, the permissions and the webhooks' registrations into the management cluster. */
export async function install(
  context: SandboxContext,
  kube: KubeApi,
  caCert: string,
  managers: Manager[],
): Promise<void> {
  const { withOperator, outsideWebhookPort } = context.settings;
  const webhook = withOperator
    ? `${context.network.host}:${PORTS.webhook}`
    : outsideWebhookPort && `127.0.0.1:${outsideWebhookPort}`;
  const objects: KubeObject[] = [
    // The chart also has the roles that Cluster API needs for Quorate's kinds.
    ...(webhook || managers.length > 0 ? [ACCOUNTS.namespace, ...ACCOUNTS.permissions] : []),
    ...(webhook ? webhookConfigurations(`https://${webhook}`, caCert) : []),
    ...quorateCrds(),
    ...(managers.length > 0 ? managers.flatMap((manager) => manager.objects) : clusterApiCrds()),
    ...providerCrds(),
  ];
  const pace = managers.length > 0 ? SLOW_POLLING : FAST_POLLING;
  const create = (object: KubeObject): Promise<unknown> =>
    object.kind === CRDS.kind
      ? establish(kube, object, pace)
      : kube.create(resource(object.apiVersion, object.kind), object);
  await Promise.all(objects.filter(({ kind }) => kind === 'Namespace').map(create));
  await Promise.all(objects.filter(({ kind }) => kind !== 'Namespace').map(create));
}

async function establish(kube: KubeApi, crd: KubeObject, { isReady, pollMs }: typeof FAST_POLLING): Promise<void> {
  await kube.create<KubeObject>(CRDS, crd);
  const deadline = Date.now() + ESTABLISH_DEADLINE_MS;
  while (!(await isReady(kube, crd.metadata.name))) {
    if (Date.now() > deadline) throw new Error(`The CRD ${crd.metadata.name} was not established`);
    await sleep(pollMs);
  }
}

async function isEstablished(kube: KubeApi, name: string): Promise<boolean> {
  return findCondition(await kube.get(CRD_STATUSES, { name }), 'Established')?.status === 'True';
}

/**
 * An API server delays every create by 2 s while a CRD is under 5 s old, for the sake of its peers. This one has none.
 * Returns false until the CRD is established.
 */
async function backdate(kube: KubeApi, name: string): Promise<boolean> {
  const crd = await kube.get(CRD_STATUSES, { name });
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
