import { join } from 'node:path';
import type { KubeApi } from '../../../lib/kube/api.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { resource } from '../../../lib/kube/resources.ts';
import type { Access } from '../management/access.ts';
import type { SandboxContext } from '../management/context.ts';
import { flags } from '../management/components.ts';
import { Service } from '../management/service.ts';
import type { Manager } from './components.ts';
import { createNetworkNamespace } from './network-namespace.ts';
import { startRelay } from './relay.ts';

const CLUSTER_ROLES = resource<KubeObject & { aggregationRule?: object; rules?: object[] | null }>(
  'rbac.authorization.k8s.io/v1',
  'ClusterRole',
);

/** Until the ClusterRoles are aggregated, every request of a manager would be forbidden. */
export async function areRolesAggregated(kube: KubeApi): Promise<boolean> {
  const roles = await kube.list(CLUSTER_ROLES, { labelSelector: 'clusterctl.cluster.x-k8s.io' });
  return roles.every(({ aggregationRule, rules }) => !aggregationRule || rules?.length);
}

/** Runs Cluster API's own managers. Their webhook servers bind every interface, so they get a network namespace. */
export async function startManagers(context: SandboxContext, access: Access, managers: Manager[]): Promise<void> {
  const { pki } = context.paths;
  const inNamespace = await createNetworkNamespace("Cluster API's managers");
  await startRelay(context, inNamespace, {
    name: 'relay',
    inboundPorts: managers.map(({ webhookPort }) => webhookPort),
  });
  const start = async ({ role, program, args, userName, webhookPort }: Manager): Promise<void> => {
    // The last of two flags wins.
    const own = flags({
      kubeconfig: await access.grant(join(pki, `${role}.kubeconfig`), userName),
      'leader-elect': false,
      'diagnostics-address': 0,
      'health-addr': 0,
      'webhook-port': webhookPort,
      'webhook-cert-dir': pki,
      'webhook-cert-name': 'webhook.crt',
      'webhook-key-name': 'webhook.key',
    });
    const service = new Service(context, { role, ...inNamespace(program, [...args, ...own]) });
    await service.untilLogged('Serving webhook server');
    await service.untilLogged('Starting workers');
  };
  await Promise.all(managers.map(start));
}
