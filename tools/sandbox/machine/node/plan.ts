import { CLUSTER_INFO } from '../../../../functions/observe/cluster-info.ts';
import { caCertIn } from '../../../../lib/kube/config.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { parseClusterConfiguration } from '../../../../lib/kubeadm/cluster-configuration.ts';
import type { Fields } from '../../../../lib/kubeadm/format.ts';
import { caCertHashesOf } from '../../../../lib/kubeadm/node-configuration.ts';
import type { MachineRuntime } from '../runtime.ts';
import { keepTrying } from '../retry.ts';
import { createAdmin, type Admin } from './admin.ts';
import {
  ClusterSettings,
  documentOf,
  InitSettings,
  JoinSettings,
  settingsOf,
  type NodeSettings,
} from './configuration.ts';

/** All that a control-plane machine knows before it starts anything. */
export interface Plan {
  kind: 'init' | 'join';
  nodeName: string;
  node: NodeSettings;
  port: number;
  /** The control-plane endpoint, as `host:port`. */
  endpoint: string;
  cluster: ClusterSettings;
  /** `cluster` as it was written, unknown keys included. */
  document: Fields;
  admin: Admin;
}

export const KUBEADM_CONFIG = { namespace: 'kube-system', name: 'kubeadm-config' };

export async function planInit(machine: MachineRuntime, text: string): Promise<Plan> {
  const node = settingsOf(InitSettings, documentOf(text, 'InitConfiguration'));
  const document = documentOf(text, 'ClusterConfiguration');
  const cluster = settingsOf(ClusterSettings, document);
  const port = node.localAPIEndpoint.bindPort;
  const endpoint = withPort(cluster.controlPlaneEndpoint ?? machine.address, port);
  const admin = await createAdmin(machine);
  return { kind: 'init', nodeName: nameOf(machine, node), node, port, endpoint, cluster, document, admin };
}

/** A joiner's version and etcd endpoints are whatever `kubeadm-config` says at this moment. */
export async function planJoin(machine: MachineRuntime, text: string): Promise<Plan> {
  const node = settingsOf(JoinSettings, documentOf(text, 'JoinConfiguration'));
  if (!node.controlPlane) throw new Error('the JoinConfiguration is for a worker, and the sandbox runs none');
  const { apiServerEndpoint: endpoint, caCertHashes } = node.discovery.bootstrapToken;
  const admin = await createAdmin(machine);
  const kube = admin.connect(endpoint, await discoverCa(machine, admin, endpoint, caCertHashes));
  const config = await keepTrying(machine, { to: `read kubeadm-config through ${endpoint}` }, () =>
    kube.get(CONFIG_MAPS, KUBEADM_CONFIG),
  );
  if (!config) throw new Error('the cluster has no kube-system/kubeadm-config to join by');
  const document = parseClusterConfiguration(config.data?.['ClusterConfiguration'] ?? '');
  const cluster = settingsOf(ClusterSettings, document);
  const port = node.controlPlane.localAPIEndpoint.bindPort;
  return { kind: 'join', nodeName: nameOf(machine, node), node, port, endpoint, cluster, document, admin };
}

/** A joiner trusts all the CAs in `cluster-info`, if one of them is pinned. */
async function discoverCa(machine: MachineRuntime, admin: Admin, endpoint: string, pins: string[]): Promise<string> {
  const kube = admin.connect(endpoint);
  const info = await keepTrying(machine, { to: `read cluster-info through ${endpoint}` }, () =>
    kube.get(CONFIG_MAPS, CLUSTER_INFO),
  );
  const trusted = caCertIn(info?.data?.['kubeconfig'] ?? '') || admin.caCert;
  if (pins.length > 0 && !caCertHashesOf(trusted).some((hash) => pins.includes(hash))) {
    throw new Error("the cluster's CA matches none of the JoinConfiguration's caCertHashes");
  }
  return trusted;
}

function nameOf(machine: MachineRuntime, { nodeRegistration }: NodeSettings): string {
  const name = (nodeRegistration.name || machine.options.name).toLowerCase();
  if (!/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/.test(name)) throw new Error(`"${name}" is not a valid name for a Node`);
  return name;
}

function withPort(endpoint: string, port: number): string {
  return /:\d+$/.test(endpoint) ? endpoint : `${endpoint}:${port}`;
}
