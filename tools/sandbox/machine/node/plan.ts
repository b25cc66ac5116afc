import { createHash, X509Certificate } from 'node:crypto';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { parseClusterConfiguration } from '../../../../lib/kubeadm/cluster-configuration.ts';
import type { Fields } from '../../../../lib/kubeadm/format.ts';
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
  if (caCertHashes.length > 0 && !caCertHashes.includes(pinOf(admin.caCert))) {
    throw new Error("the cluster's CA matches none of the JoinConfiguration's caCertHashes");
  }
  const kube = admin.connect(endpoint);
  const config = await keepTrying(machine, { to: `read kubeadm-config through ${endpoint}` }, () =>
    kube.get(CONFIG_MAPS, KUBEADM_CONFIG),
  );
  if (!config) throw new Error('the cluster has no kube-system/kubeadm-config to join by');
  const document = parseClusterConfiguration(config.data?.['ClusterConfiguration'] ?? '');
  const cluster = settingsOf(ClusterSettings, document);
  const port = node.controlPlane.localAPIEndpoint.bindPort;
  return { kind: 'join', nodeName: nameOf(machine, node), node, port, endpoint, cluster, document, admin };
}

function nameOf(machine: MachineRuntime, { nodeRegistration }: NodeSettings): string {
  const name = (nodeRegistration.name || machine.options.name).toLowerCase();
  if (!/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/.test(name)) throw new Error(`"${name}" is not a valid name for a Node`);
  return name;
}

function withPort(endpoint: string, port: number): string {
  return /:\d+$/.test(endpoint) ? endpoint : `${endpoint}:${port}`;
}

function pinOf(cert: string): string {
  const publicKey = new X509Certificate(cert).publicKey.export({ format: 'der', type: 'spki' });
  return `sha256:${createHash('sha256').update(publicKey).digest('hex')}`;
}
