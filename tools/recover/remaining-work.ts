import { MACHINES } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { LABEL, secretName } from '../../lib/api/names.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { findCondition, secretText, type Node } from '../../lib/kube/objects.ts';
import { environmentProxy } from '../../lib/kube/proxy-settings.ts';
import { NODES, SECRETS } from '../../lib/kube/resources.ts';
import { explain } from '../../lib/process/errors.ts';

const NO_WORKERS = "A backup holds no MachineDeployment and no worker node's Machine.";

/** What a person still has to do once the control plane is back. */
export async function remainingWork(kube: KubeClient, key: ClusterKey): Promise<string[]> {
  const advice = 'Apply your MachineDeployments, then drain each old worker node, and delete its host and its Node.';
  try {
    const nodes = await nodesWithoutMachine(kube, key);
    if (nodes.length === 0) return [`${NO_WORKERS} Apply those that the cluster needs.`];
    return [
      `${NO_WORKERS} These Nodes have no Machine, so Cluster API will not upgrade, repair or delete them:`,
      ...nodes.map((node) => `  ${node.metadata.name}${isReady(node) ? '' : ' (not ready)'}`),
      advice,
    ];
  } catch (error) {
    return [`The cluster's Nodes could not be listed from here: ${explain(error)}`, `${NO_WORKERS} ${advice}`];
  }
}

const isReady = (node: Node): boolean => findCondition(node, 'Ready')?.status === 'True';

async function nodesWithoutMachine(kube: KubeClient, { namespace, name }: ClusterKey): Promise<Node[]> {
  const secret = await kube.get(SECRETS, { namespace, name: secretName(name, 'kubeconfig') });
  const config = parseKubeConfig(secretText(secret, 'value') ?? '', environmentProxy(process.env));
  try {
    const nodes = await new KubeClient(config, { agent: 'kubectl-quorate' }).list(NODES);
    const machines = await kube.list(MACHINES, { namespace, labelSelector: `${LABEL.clusterName}=${name}` });
    return nodes.filter((node) => machines.every(({ status }) => status?.nodeRef?.name !== node.metadata.name));
  } finally {
    config.close();
  }
}
