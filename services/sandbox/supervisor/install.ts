import { setTimeout as sleep } from 'node:timers/promises';
import { quorateCrds } from '../../../lib/api/crds.ts';
import { webhookConfigurations } from '../../../lib/api/webhook-registration.ts';
import { hasReason, type KubeApi } from '../../../lib/kube/api.ts';
import { findCondition, type AnyObject, type Condition, type KubeObject } from '../../../lib/kube/objects.ts';
import { CRDS, resource } from '../../../lib/kube/resources.ts';
import { clusterApiCrds } from '../cluster-api/crds.ts';
import { providerCrds } from '../provider/api.ts';
import { chartAccounts } from './accounts.ts';
import type { Supervision } from './context.ts';
import { PORTS } from './network.ts';

interface Crd extends KubeObject {
  status?: { conditions?: Condition[] };
}

// Read on import, which happens while the API server starts.
const ACCOUNTS = chartAccounts();
const ESTABLISH_DEADLINE_MS = 60_000;

/** Puts the CRDs, Quorate's permissions and the webhook's registration into the management cluster. */
export async function install({ network, settings }: Supervision, kube: KubeApi, caCert: string): Promise<void> {
  const { withOperator, outsideWebhookPort } = settings;
  const webhook = withOperator
    ? `${network.host}:${PORTS.webhook}`
    : outsideWebhookPort && `127.0.0.1:${outsideWebhookPort}`;
  if (webhook) await admitOperator(kube, webhookConfigurations(`https://${webhook}`, caCert));
  await Promise.all([...quorateCrds(), ...clusterApiCrds(), ...providerCrds()].map((crd) => establish(kube, crd)));
}

async function admitOperator(kube: KubeApi, webhooks: KubeObject[]): Promise<void> {
  const create = (object: KubeObject): Promise<unknown> =>
    kube.create(resource(object.apiVersion, object.kind), object);
  await create(ACCOUNTS.namespace);
  await Promise.all([...ACCOUNTS.permissions, ...webhooks].map(create));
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
