import { etcdMode } from '../../lib/api/control-plane.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { explain } from '../../lib/process/errors.ts';
import { KubeError } from '../../lib/kube/api.ts';
import { findCondition, type Node, type Pod } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, NODES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { apiServerPort } from '../build/kubeadm-config.ts';
import { CLUSTER_ROLE_BINDINGS, KUBEADM_BINDINGS } from '../build/role-bindings.ts';
import type { Clients, WorkloadAccess } from '../clients.ts';
import { addonImages } from './addons.ts';
import { clusterInfoUpdate } from './cluster-info.ts';
import { isPresent, keyPairIn, kubeconfigIn, type Vault } from './secrets.ts';
import type { NodeFacts, Workload, World } from './world.ts';

type Known = Pick<World, 'cluster' | 'controlPlane' | 'machines' | 'record'>;
type Unreachable = Omit<Extract<Workload, { reachable: false }>, 'reachable'>;

export const KUBEADM_CONFIG = { namespace: 'kube-system', name: 'kubeadm-config' } as const;
export const PUBLISHED_ETCD_AUTHORITY = { namespace: 'kube-system', name: 'cluster-etcd' } as const;
export const ADVERTISED = 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint';
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export function workloadAccess({ machines }: Pick<World, 'machines'>, vault: Vault): WorkloadAccess {
  const servers = machines.controlPlane.filter((machine) => !machine.drained).map(({ name }) => name);
  return { kubeconfig: kubeconfigIn(vault), servers };
}

export async function observeWorkload(clients: Clients, known: Known, vault: Vault): Promise<Workload> {
  if (!known.controlPlane || known.machines.controlPlane.length === 0) {
    return { reachable: false, down: true, refusing: [], trouble: 'there is no API server yet' };
  }
  if (!vault.kubeconfig)
    return { reachable: false, down: false, refusing: [], trouble: "the cluster's kubeconfig Secret is missing" };
  try {
    const access = workloadAccess(known, vault);
    const workload = clients.workload(access);
    const stacked = etcdMode(known.controlPlane.spec) === 'stacked';
    const [config, nodes, pods, bindings, addons, authority, clusterInfo] = await Promise.all([
      workload.get(CONFIG_MAPS, KUBEADM_CONFIG),
      workload.list(NODES, { labelSelector: 'node-role.kubernetes.io/control-plane' }),
      workload.list(PODS, { namespace: 'kube-system', labelSelector: 'tier=control-plane' }),
      Promise.all(KUBEADM_BINDINGS.map(({ metadata }) => workload.getMetadata(CLUSTER_ROLE_BINDINGS, metadata))),
      addonImages(workload),
      stacked && !isPresent(vault.etcd) ? workload.getMetadata(SECRETS, PUBLISHED_ETCD_AUTHORITY) : undefined,
      isKubeadm(known.controlPlane) ? undefined : clusterInfoUpdate(workload, keyPairIn(vault.ca).cert),
    ]);
    const ready = new Set(pods.filter(isReady).map(({ metadata }) => metadata.name));
    const described = nodes.map((node) =>
      describeNode(node, pods, ready, stacked ? [...COMPONENTS, 'etcd'] : COMPONENTS),
    );
    // A KubeadmControlPlane looks after its machines' certificates itself.
    const serving = isKubeadm(known.controlPlane) ? [] : described.filter(({ trouble }) => trouble === undefined);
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
      addons,
      clusterInfoUpdate: clusterInfo,
      publishesEtcdAuthority: authority !== undefined,
      kubeadmConfig: config && { resourceVersion: config.metadata.resourceVersion ?? '', data: config.data ?? {} },
    };
  } catch (error) {
    return { reachable: false, ...(await diagnose(clients, known, error)) };
  }
}

const isReady = (pod: Pod): boolean => findCondition(pod, 'Ready')?.status === 'True';

/** A Node need not be Ready, which takes a network plug-in. But the Pods of one that is silent tell nothing. */
function describeNode(node: Node, pods: Pod[], readyPods: Set<string>, components: string[]): NodeFacts {
  const { name } = node.metadata;
  const unready = components.filter((component) => !readyPods.has(`${component}-${name}`));
  const addresses = (node.status?.addresses ?? [])
    .filter(({ type }) => type.endsWith('IP'))
    .map(({ address }) => address);
  // Until a cloud controller manager has given the Node its addresses, only kubeadm's note on the Pod has one.
  const apiServer =
    addresses.length > 0 ? undefined : pods.find(({ metadata }) => metadata.name === `kube-apiserver-${name}`);
  const advertised = apiServer?.metadata.annotations?.[ADVERTISED]?.replace(/^\[|\]?:\d+$/g, '');
  const facts = { name, providerId: node.spec?.providerID, addresses: advertised ? [advertised] : addresses };
  if (findCondition(node, 'Ready')?.status === 'Unknown')
    return { ...facts, trouble: 'its kubelet has stopped reporting' };
  return unready.length === 0 ? facts : { ...facts, trouble: `${unready.join(', ')} not ready` };
}

async function diagnose(clients: Clients, known: Known, error: unknown): Promise<Unreachable> {
  if (error instanceof KubeError) {
    const trouble = `the API server answers ${error.status} ${error.reason}`.trim();
    return { down: error.status >= 500, refusing: [], trouble };
  }
  const cause: unknown = error instanceof Error ? error.cause : undefined;
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  if (code === 'CERT_HAS_EXPIRED') return expiry(known, clients.now());
  const refused = /ECONNREFUSED|ECONNRESET|EPIPE|UND_ERR_SOCKET/.test(code);
  const silent =
    /ETIMEDOUT|EHOSTUNREACH|ENETUNREACH|TIMEOUT/.test(code) ||
    (cause instanceof Error && cause.name === 'TimeoutError');
  // A name that doesn't resolve or a certificate that doesn't verify is no fault of the machines.
  if (!refused && !silent) return { down: false, refusing: [], trouble: explain(cause ?? error) };

  const port = apiServerPort(known);
  const servers = known.machines.controlPlane;
  const answers = await Promise.all(
    servers.map(async ({ addresses: [address] }) => address && clients.probePort(address, port)),
  );
  const refusing = servers.filter((_, index) => answers[index] === 'refused').map(({ name }) => name);
  if (answers.includes('open')) {
    const trouble = 'an API server is running, but no answer comes through the control-plane endpoint';
    return { down: refused, refusing, trouble };
  }
  const trouble = `the control-plane endpoint ${refused ? 'refuses connections' : 'does not answer'}`;
  return { down: refused || refusing.length === servers.length, refusing, trouble };
}

/** What expired may be a CA or a proxy's certificate, so it counts only against machines known to have expired too. */
function expiry({ machines, record }: Known, now: number): Unreachable {
  const expired = machines.controlPlane.filter(
    ({ name }) => (record.controlPlane.timers[name]?.expiresAt ?? Infinity) <= now,
  );
  const trouble = 'the control-plane endpoint serves a certificate that has expired';
  return { down: true, expired: true, refusing: expired.map(({ name }) => name), trouble };
}
