import { CLUSTERS, MACHINES, type Cluster } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { ownerReference, type KubeObject } from '../../../lib/kube/objects.ts';
import { CRDS, resource, SECRETS, type Resource } from '../../../lib/kube/resources.ts';
import { create } from '../../model/api-server.ts';
import { KUBEADM_FINALIZER } from '../../model/kubeadm-controller.ts';
import { amend, type Patch } from '../../model/objects.ts';
import { emptyState, type Flaw, type State } from '../../model/state.ts';
import { supplyKeys } from './supplied-keys.ts';

/** The manifests that a history starts from. */

export const KEY = { namespace: 'default', name: 'demo' };
export const VERSIONS = { etcd: ['3.6.4', '3.6.5', '3.6.6'], cp: ['v1.33.4', 'v1.34.3', 'v1.34.4'] };

const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
export const TEMPLATES = resource(`${INFRASTRUCTURE}/v1`, 'ModelMachineTemplate');

/** The machine templates that exist, and what is wrong with the servers that each one makes. */
export const TEMPLATE_FLAWS: Record<string, Flaw | undefined> = {
  a: undefined,
  b: undefined,
  'no-image': 'fails',
  'bad-flag': 'never-starts',
};

const OPTIONS = [
  'no-surge',
  'surge',
  'zones',
  'direct',
  'stable',
  'reused-addresses',
  'early-nodes',
  'early-addresses',
  'waits-for-nodes',
  'firewalled',
  'private',
  'private-refusing',
  'soak',
  'kubeadm',
  'embedded',
  'backups',
  'encrypted',
] as const;

export const EPOCH = Date.parse('2025-01-01T00:00:00Z');
const POOL = {
  machineTemplate: { spec: { infrastructureRef: { apiGroup: INFRASTRUCTURE, kind: TEMPLATES.kind, name: 'a' } } },
  remediation: { unhealthyAfterSeconds: 30, bootTimeoutSeconds: 120 },
} satisfies Patch<EtcdClusterSpec> & Patch<ControlPlaneSpec>;

/** `words` is like `etcd=3 cp=2 zones`. Without `etcd=`, etcd is stacked, and `kubeadm` brings an EtcdMaintenance. */
export function manifests(words: string[]): State {
  const count = (role: string): number => Number(words.find((word) => word.startsWith(`${role}=`))?.split('=')[1] ?? 0);
  const has = (option: (typeof OPTIONS)[number]): boolean => words.includes(option);
  const unknown = words.find((word) => !OPTIONS.some((option) => option === word) && !/^(etcd|cp)=\d$/.test(word));
  if (unknown || !count('cp')) throw new Error(`"${words.join(' ')}" does not describe a cluster`);
  const state = emptyState(EPOCH);
  state.provider = {
    made: 0,
    reusesAddresses: has('reused-addresses'),
    showsAddressesEarly: has('early-addresses'),
    waitsForNodes: has('waits-for-nodes'),
    firewalled: has('firewalled'),
    privateNetwork: has('private') ? 'silent' : has('private-refusing') ? 'refusing' : undefined,
    registersEarly: has('early-nodes'),
  };
  addProvider(state);
  const kind: Resource<AnyControlPlane> = has('kubeadm') ? KUBEADM_CONTROL_PLANES : CONTROL_PLANES;
  const cluster = addCluster(state, kind, has('zones') ? ['a', 'b', 'c'] : []);
  const backup = has('backups') ? addStorage(state, cluster, has('encrypted')) : undefined;

  const etcd: Patch<EtcdClusterSpec> = { replicas: count('etcd'), version: VERSIONS.etcd[0], ...POOL };
  if (has('stable')) etcd.endpointMode = 'Stable';
  if (has('soak')) etcd.minReadySeconds = 10;
  if (backup) etcd.backup = backup;
  if (count('etcd')) create(state, ETCD_CLUSTERS, { metadata: KEY, spec: { clusterName: KEY.name, ...etcd } });

  const spec: Patch<ControlPlaneSpec> = { replicas: count('cp'), version: VERSIONS.cp[0], ...POOL };
  if (count('etcd') && !has('kubeadm')) spec.etcdClusterRef = { name: KEY.name };
  if (has('embedded')) spec.etcdClusterTemplate = { spec: etcd };
  if (has('direct')) spec.stackedEtcd = { access: 'Direct' };
  if (backup && !count('etcd')) spec.stackedEtcd = { ...spec.stackedEtcd, backup };
  if (has('no-surge')) spec.rollout = { strategy: { rollingUpdate: { maxSurge: 0 } } };
  if (has('surge')) spec.rollout = { strategy: { rollingUpdate: { maxSurge: count('etcd') ? 3 : 2 } } };
  if (has('kubeadm')) supplyKeys(state, cluster, count('etcd') ? ['ca', 'sa', 'proxy'] : ['ca', 'sa', 'proxy', 'etcd']);
  const optIn = has('kubeadm') && {
    labels: count('etcd') ? { [LABEL.usesEtcd]: KEY.name } : {},
    finalizers: [KUBEADM_FINALIZER],
  };
  const { stackedEtcd, ...stock } = spec;
  create(state, kind, {
    metadata: { ...KEY, ownerReferences: [ownerReference(cluster, 'controller')], ...optIn },
    spec: optIn ? stock : spec,
  });
  if (optIn && !count('etcd'))
    create(state, ETCD_MAINTENANCES, { metadata: KEY, spec: { clusterName: KEY.name, ...stackedEtcd } });
  return state;
}

function addStorage(state: State, cluster: Cluster, isEncrypted: boolean): Patch<EtcdClusterSpec['backup']> {
  const metadata = { ...KEY, name: 'storage', ownerReferences: [ownerReference(cluster)] };
  create(state, SECRETS, { metadata, stringData: { accessKeyID: 'id', secretAccessKey: 'key', key: 'k'.repeat(32) } });
  const s3 = { bucket: 'backups', credentialsSecretRef: { name: 'storage' } };
  return { storage: isEncrypted ? { s3, encryptionSecretRef: { name: 'storage' } } : { s3 }, keep: 1 };
}

function addProvider(state: State): void {
  for (const plural of ['modelmachinetemplates', 'modelmachines']) {
    const labels = { 'cluster.x-k8s.io/v1beta2': 'v1' };
    create(state, CRDS, { metadata: { name: `${plural}.${INFRASTRUCTURE}`, labels } });
  }
  for (const [name, flaw] of Object.entries(TEMPLATE_FLAWS))
    create(state, TEMPLATES, { metadata: { ...KEY, name }, spec: { template: { spec: { flaw } } } });
}

/** The Cluster has one worker Machine with no server, so that a teardown has something to wait for. */
function addCluster(state: State, { apiVersion, kind }: Resource<KubeObject>, zones: string[]): Cluster {
  const cluster = create(state, CLUSTERS, {
    metadata: { ...KEY, finalizers: ['cluster.cluster.x-k8s.io'] },
    spec: {
      controlPlaneEndpoint: { host: '10.1.0.1', port: 6443 },
      controlPlaneRef: { apiGroup: apiVersion.split('/')[0], kind, name: KEY.name },
    },
  });
  create(state, MACHINES, {
    metadata: {
      ...KEY,
      name: 'worker',
      labels: { [LABEL.clusterName]: KEY.name },
      ownerReferences: [ownerReference(cluster)],
    },
    spec: { clusterName: KEY.name, bootstrap: {}, infrastructureRef: { kind: 'Elsewhere', name: 'worker' } },
  });
  const failureDomains = zones.map((name) => ({ name, controlPlane: true }));
  return amend(state, cluster, { status: { initialization: { infrastructureProvisioned: true }, failureDomains } });
}
