import { create } from '../../model/api-server.ts';
import { amend } from '../../model/objects.ts';
import { emptyState, type State } from '../../model/state.ts';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { CRDS, resource, SECRETS } from '../../../lib/kube/resources.ts';

/** The manifests that a history starts from. */

export const KEY = { namespace: 'default', name: 'demo' };
export const VERSIONS = { etcd: ['3.6.4', '3.6.5', '3.6.6'], cp: ['v1.33.4', 'v1.34.3', 'v1.34.4'] };
export const OPTIONS = [
  'no-surge',
  'zones',
  'direct',
  'reused-addresses',
  'early-nodes',
  'early-addresses',
  'firewalled',
  'soak',
  'kubeadm',
  'embedded',
  'backups',
];
export const TEMPLATE_FLAWS = { a: undefined, b: undefined, 'no-image': 'fails', 'bad-flag': 'never-starts' };

const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
const EPOCH = Date.parse('2025-01-01T00:00:00Z');
const remediation = { unhealthyAfterSeconds: 30, bootTimeoutSeconds: 120 };
const machineTemplate = {
  spec: { infrastructureRef: { apiGroup: INFRASTRUCTURE, kind: 'ModelMachineTemplate', name: 'a' } },
};

/** `words` is like `etcd=3 cp=2 zones`. Without `etcd=`, etcd is stacked. */
export function manifests(words: string[]): State {
  const count = (role: string) => Number(words.find((word) => word.startsWith(`${role}=`))?.split('=')[1] ?? 0);
  const unknown = words.find((word) => !OPTIONS.includes(word) && !/^(etcd|cp)=\d$/.test(word));
  if (unknown || !count('cp')) throw new Error(`"${words.join(' ')}" does not describe a cluster`);
  const state = emptyState(EPOCH);
  state.provider = {
    made: 0,
    reusesAddresses: words.includes('reused-addresses'),
    showsAddressesEarly: words.includes('early-addresses'),
    firewalled: words.includes('firewalled'),
    registersEarly: words.includes('early-nodes'),
  };
  addProvider(state);
  const kind = words.includes('kubeadm') ? KUBEADM_CONTROL_PLANES : CONTROL_PLANES;
  const cluster = addCluster(state, kind, words.includes('zones') ? ['a', 'b', 'c'] : []);
  const soak = words.includes('soak') && { minReadySeconds: 10 };
  const care = words.includes('backups') && { backup: addStorage(state, cluster) };
  const etcd = { replicas: count('etcd'), version: VERSIONS.etcd[0], machineTemplate, remediation, ...soak, ...care };
  const stackedEtcd = { ...(words.includes('direct') && { access: 'Direct' }), ...(!count('etcd') && care) };
  if (count('etcd')) create(state, ETCD_CLUSTERS, { metadata: KEY, spec: { clusterName: KEY.name, ...etcd } });
  const optIn = words.includes('kubeadm') && {
    labels: { [LABEL.usesEtcd]: KEY.name },
    finalizers: ['kubeadm.controlplane.cluster.x-k8s.io'],
  };
  create(state, kind, {
    metadata: { ...KEY, ownerReferences: [ownerReference(cluster, 'controller')], ...optIn },
    spec: {
      replicas: count('cp'),
      version: VERSIONS.cp[0],
      machineTemplate,
      remediation,
      ...(count('etcd') && !optIn ? { etcdClusterRef: { name: KEY.name } } : {}),
      ...(words.includes('embedded') ? { etcdClusterTemplate: { spec: etcd } } : {}),
      ...(Object.keys(stackedEtcd).length > 0 ? { stackedEtcd } : {}),
      ...(words.includes('no-surge') ? { rollout: { strategy: { rollingUpdate: { maxSurge: 0 } } } } : {}),
    },
  });
  return state;
}

function addStorage(state: State, cluster) {
  const metadata = { ...KEY, name: 'storage', ownerReferences: [ownerReference(cluster)] };
  create(state, SECRETS, { metadata, stringData: { accessKeyID: 'id', secretAccessKey: 'key' } });
  return { storage: { s3: { bucket: 'backups', credentialsSecretRef: { name: 'storage' } } }, keep: 1 };
}

function addProvider(state: State) {
  for (const plural of ['modelmachinetemplates', 'modelmachines']) {
    const labels = { 'cluster.x-k8s.io/v1beta2': 'v1' };
    create(state, CRDS, { metadata: { name: `${plural}.${INFRASTRUCTURE}`, labels } });
  }
  for (const [name, flaw] of Object.entries(TEMPLATE_FLAWS)) {
    const template = { metadata: { ...KEY, name }, spec: { template: { spec: { flaw } } } };
    create(state, resource(`${INFRASTRUCTURE}/v1`, 'ModelMachineTemplate'), template);
  }
}

/** With one worker Machine, which has no server: it is there to be waited for. */
function addCluster(state: State, { apiVersion, kind }, zones: string[]) {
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
