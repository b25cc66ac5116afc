import { KubeError } from '../../lib/kube/api.ts';
import { findCondition, parseTime, type Node, type Pod } from '../../lib/kube/objects.ts';
import { ProxyError } from '../../lib/kube/proxy.ts';
import { CONFIG_MAPS, NODES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Clients, WorkloadAccess } from '../clients.ts';
import { apiServerPort } from '../kubeadm/config.ts';
import { CLUSTER_ROLE_BINDINGS, KUBEADM_BINDINGS } from '../kubeadm/role-bindings.ts';
import { isReachedThroughApi, type EtcdLayout } from '../model/etcd.ts';
import { managedControlPlane, type NodeFacts, type Workload, type World } from '../model/world.ts';
import { observeAddons } from './addons.ts';
import { readAggregationCas, readClusterInfo } from './cluster-info.ts';
import { keyRingIn } from './key-ring.ts';
import { isPresent, keyPairIn, kubeconfigIn, type ClusterSecrets } from './secrets.ts';

/** What has been read from the management cluster before etcd and the workload cluster are asked. */
export type ObservedSoFar = Pick<
  World,
  'cluster' | 'controlPlane' | 'etcdCluster' | 'machines' | 'record' | 'forwarders'
> & {
  etcd: EtcdLayout;
};
type Unreachable = Omit<Extract<Workload, { reachable: false }>, 'reachable'>;

export const KUBEADM_CONFIG = { namespace: 'kube-system', name: 'kubeadm-config' } as const;
export const PUBLISHED_ETCD_CA = { namespace: 'kube-system', name: 'cluster-etcd' } as const;
export const CONTROL_PLANE_ROLE = 'node-role.kubernetes.io/control-plane';
export const ADVERTISED = 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint';
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export function workloadAccess({ machines }: Pick<World, 'machines'>, secrets: ClusterSecrets): WorkloadAccess {
  const servers = machines.controlPlane.filter((machine) => !machine.drained).map(({ name }) => name);
  return { kubeconfig: kubeconfigIn(secrets), servers };
}

export async function observeWorkload(
  clients: Clients,
  known: ObservedSoFar,
  secrets: ClusterSecrets,
): Promise<Workload> {
  if (!known.controlPlane || known.machines.controlPlane.length === 0) {
    return { reachable: false, down: true, refusing: [], problem: 'there is no API server yet' };
  }
  if (!secrets.kubeconfig)
    return { reachable: false, down: false, refusing: [], problem: "the cluster's kubeconfig Secret is missing" };
  try {
    const access = workloadAccess(known, secrets);
    // Nodes and Pods tell of health, and lists are always live. The other objects seldom change.
    const workload = clients.workload({ ...access, cacheKey: cacheKeyOf(known) });
    const stacked = known.etcd.mode === 'stacked';
    // A KubeadmControlPlane's own controller looks after its machines' certificates.
    const managed = managedControlPlane(known);
    const isManaged = managed !== undefined;
    const hasDroppedCa = [secrets.ca, secrets.proxy].some((each) => each && keyRingIn(each).state?.retired.length);
    const [config, nodes, pods, bindings, addons, etcdCa, clusterInfo, aggregationCas] = await Promise.all([
      workload.get(CONFIG_MAPS, KUBEADM_CONFIG),
      workload.list(NODES, { labelSelector: CONTROL_PLANE_ROLE }),
      workload.list(PODS, { namespace: 'kube-system', labelSelector: 'tier=control-plane' }),
      Promise.all(KUBEADM_BINDINGS.map(({ metadata }) => workload.getMetadata(CLUSTER_ROLE_BINDINGS, metadata))),
      observeAddons(workload, managed?.spec.kubeadmConfigSpec?.clusterConfiguration?.dns?.imageTag),
      stacked && !isPresent(secrets.etcd) ? workload.getMetadata(SECRETS, PUBLISHED_ETCD_CA) : undefined,
      isManaged ? readClusterInfo(workload, keyPairIn(secrets.ca).cert) : undefined,
      isManaged && hasDroppedCa ? readAggregationCas(workload) : undefined,
    ]);
    const ready = new Set(pods.filter(isReady).map(({ metadata }) => metadata.name));
    const described = nodes.map((node) =>
      describeNode(node, pods, ready, stacked ? [...COMPONENTS, 'etcd'] : COMPONENTS),
    );
    const serving = described.filter(({ problem }) => isManaged && problem === undefined);
    await Promise.all(
      serving.map(async (node) => {
        const machine = known.machines.controlPlane.find(
          ({ providerId }) => providerId && providerId === node.providerId,
        );
        const pod = `kube-apiserver-${node.name}`;
        node.expiresAt = await clients.servedUntil(access, pod, apiServerPort(known), machine?.name);
      }),
    );
    return {
      reachable: true,
      nodes: described,
      bindings: bindings.flatMap((binding) => binding?.name ?? []),
      ...addons,
      clusterInfo,
      aggregationCas,
      publishesEtcdCa: etcdCa !== undefined,
      kubeadmConfig: config && { resourceVersion: config.metadata.resourceVersion ?? '', data: config.data ?? {} },
    };
  } catch (error) {
    return { reachable: false, ...(await diagnose(clients, known, error)) };
  }
}

/** A restore or a new `kubeadm init` replaces the cluster's data, and with it every machine. An upgrade replaces them too. */
function cacheKeyOf({ machines, record }: ObservedSoFar): string | undefined {
  return record.etcd.restore ? undefined : machines.controlPlane[0]?.uid;
}

const isReady = (pod: Pod): boolean => findCondition(pod, 'Ready')?.status === 'True';

/** A Node need not be Ready, since that takes a network plug-in. But if its kubelet is silent, its Pods' status is stale. */
function describeNode(node: Node, pods: Pod[], readyPods: Set<string>, components: string[]): NodeFacts {
  const { name } = node.metadata;
  const unready = components.filter((component) => !readyPods.has(`${component}-${name}`));
  const addresses = (node.status?.addresses ?? [])
    .filter(({ type }) => type.endsWith('IP'))
    .map(({ address }) => address);
  // Until a cloud controller manager has given the Node its addresses, only kubeadm's annotation on the Pod has one.
  const apiServer =
    addresses.length > 0 ? undefined : pods.find(({ metadata }) => metadata.name === `kube-apiserver-${name}`);
  const advertised = apiServer?.metadata.annotations?.[ADVERTISED]?.replace(/^\[|\]?:\d+$/g, '');
  const createdAt = parseTime(node.metadata.creationTimestamp) || undefined;
  const facts = {
    name,
    createdAt,
    providerId: node.spec?.providerID,
    addresses: advertised ? [advertised] : addresses,
  };
  if (findCondition(node, 'Ready')?.status === 'Unknown')
    return { ...facts, problem: 'its kubelet has stopped reporting' };
  const problem = unready.length === 0 ? undefined : `${unready.join(', ')} not ready`;
  return { ...facts, problem, unreadyComponents: unready };
}

async function diagnose(clients: Clients, known: ObservedSoFar, error: unknown): Promise<Unreachable> {
  if (error instanceof KubeError) {
    const problem = `the API server answers ${error.status} ${error.reason}`.trim();
    return { down: error.status >= 500, refusing: [], problem };
  }
  const cause: unknown = error instanceof Error ? error.cause : undefined;
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  if (code === 'CERT_HAS_EXPIRED') return describeExpiry(known, clients.now());
  const refused = /ECONNREFUSED|ECONNRESET|EPIPE|UND_ERR_SOCKET/.test(code);
  const silent =
    /ETIMEDOUT|EHOSTUNREACH|ENETUNREACH|TIMEOUT/.test(code) ||
    (cause instanceof Error && cause.name === 'TimeoutError');
  // A name that doesn't resolve or a certificate that doesn't verify is no fault of the machines.
  if (!refused && !silent && !(cause instanceof ProxyError))
    return { down: false, refusing: [], problem: explain(cause ?? error) };

  const port = apiServerPort(known);
  const servers = known.machines.controlPlane;
  // On a network that Quorate has no route to, what answers at a machine's address is a firewall or another host.
  const hasRoute = !isReachedThroughApi(known);
  const answers = await Promise.all(
    servers.map(async ({ addresses: [address] }) => hasRoute && address && clients.probePort(address, port)),
  );
  const refusing = servers.filter((_, index) => answers[index] === 'refused').map(({ name }) => name);
  if (cause instanceof ProxyError)
    return { down: refusing.length === servers.length, refusing, problem: explain(cause) };
  if (answers.includes('open')) {
    const problem = 'an API server is running, but no answer comes through the control-plane endpoint';
    return { down: refused, refusing, problem };
  }
  const problem = `the control-plane endpoint ${refused ? 'refuses connections' : 'does not answer'}`;
  return { down: refused || refusing.length === servers.length, refusing, problem };
}

/** What expired may be a CA or a proxy's certificate, so it counts only against machines known to have expired too. */
function describeExpiry({ machines, record }: ObservedSoFar, now: number): Unreachable {
  const expired = machines.controlPlane.filter(
    ({ name }) => (record.controlPlane.timers[name]?.expiresAt ?? Infinity) <= now,
  );
  const problem = 'the control-plane endpoint serves a certificate that has expired';
  return { down: true, expired: true, refusing: expired.map(({ name }) => name), problem };
}
