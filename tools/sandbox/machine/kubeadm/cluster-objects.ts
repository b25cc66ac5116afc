import semver from 'semver';
import type { Draft, KubeApi } from '../../../../lib/kube/api.ts';
import type { KubeObject } from '../../../../lib/kube/objects.ts';
import { CONFIG_MAPS, resource, type Resource } from '../../../../lib/kube/resources.ts';
import { CERTIFICATES_DIR } from '../../../../lib/api/kubeadm-config.ts';
import { isSkipped, WRITING_PHASES } from '../../../../lib/kubeadm/existing-data.ts';
import { fieldsOf, toYaml, type Fields } from '../../../../lib/kubeadm/format.ts';
import { ensure } from '../node/admin.ts';
import { KUBEADM_CONFIG, type Plan } from '../node/plan.ts';

const RBAC = 'rbac.authorization.k8s.io';
const BINDINGS = resource<KubeObject & { roleRef: object; subjects: object[] }>(`${RBAC}/v1`, 'ClusterRoleBinding');
const DAEMON_SETS = resource('apps/v1', 'DaemonSet');
const DEPLOYMENTS = resource('apps/v1', 'Deployment');

/**
 * What each phase of `kubeadm init` writes, over whatever is there. The add-ons are objects only: no Pod of theirs
 * runs.
 */
export const PHASES: Record<(typeof WRITING_PHASES)[number], (kube: KubeApi, plan: Plan) => Promise<void>> = {
  'bootstrap-token': (kube, plan) =>
    overwrite(kube, CONFIG_MAPS, {
      metadata: { namespace: 'kube-public', name: 'cluster-info' },
      data: { kubeconfig: clusterOnly(plan, { 'certificate-authority-data': btoa(plan.admin.firstCaCert) }) },
    }),
  'upload-config/kubelet': (kube, { cluster }) =>
    overwrite(kube, CONFIG_MAPS, {
      metadata: { namespace: 'kube-system', name: 'kubelet-config' },
      data: { kubelet: toYaml({ kind: 'KubeletConfiguration', clusterDomain: cluster.networking.dnsDomain }) },
    }),
  'addon/coredns': installCoreDns,
  'addon/kube-proxy': installKubeProxy,
  'upload-config/kubeadm': uploadClusterConfiguration,
};

export async function installClusterObjects(kube: KubeApi, plan: Plan): Promise<void> {
  const skipped = [
    ...plan.node.skipPhases,
    ...(plan.cluster.proxy.disabled ? ['addon/kube-proxy'] : []),
    ...(plan.cluster.dns.disabled ? ['addon/coredns'] : []),
  ];
  await bindAdmins(kube);
  for (const phase of WRITING_PHASES) if (!isSkipped(phase, skipped)) await PHASES[phase](kube, plan);
}

async function overwrite<T extends KubeObject>(kube: KubeApi, kind: Resource<T>, draft: Draft<T>): Promise<void> {
  const existing = await kube.get(kind, draft.metadata);
  await (existing ? kube.replace(kind, { ...existing, ...draft }) : kube.create(kind, draft));
}

function clusterOnly({ endpoint }: Plan, trust: Fields): string {
  return toYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ cluster: { ...trust, server: `https://${endpoint}` } }],
  });
}

async function uploadClusterConfiguration(kube: KubeApi, plan: Plan): Promise<void> {
  const data = { ClusterConfiguration: toYaml(withDefaults(plan)) };
  const config = await ensure(kube, CONFIG_MAPS, { metadata: KUBEADM_CONFIG, data });
  if (config.data?.['ClusterConfiguration'] !== data.ClusterConfiguration) {
    await kube.patch(CONFIG_MAPS, KUBEADM_CONFIG, { data });
  }
}

/** kubeadm uploads its defaults too, and whoever reconciles the ConfigMap must be able to live with them. */
function withDefaults({ document, cluster }: Plan): Fields {
  const local = { dataDir: cluster.etcd.local.dataDir, ...fieldsOf(fieldsOf(document['etcd'])['local']) };
  return {
    certificatesDir: CERTIFICATES_DIR,
    imageRepository: cluster.imageRepository,
    dns: {},
    ...document,
    networking: { ...cluster.networking, ...fieldsOf(document['networking']) },
    ...(cluster.etcd.external ? {} : { etcd: { local } }),
  };
}

async function bindAdmins(kube: KubeApi): Promise<void> {
  const name = 'kubeadm:cluster-admins';
  await ensure(kube, BINDINGS, {
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ apiGroup: RBAC, kind: 'Group', name }],
  });
}

async function installKubeProxy(kube: KubeApi, plan: Plan): Promise<void> {
  const { cluster } = plan;
  const image = `${cluster.imageRepository}/kube-proxy:${cluster.kubernetesVersion.replace('+', '_')}`;
  const data = { 'config.conf': toYaml({ kind: 'KubeProxyConfiguration' }), 'kubeconfig.conf': clusterOnly(plan, {}) };
  await overwrite(kube, CONFIG_MAPS, { metadata: { namespace: 'kube-system', name: 'kube-proxy' }, data });
  await overwrite(kube, DAEMON_SETS, workload('kube-proxy', 'kube-proxy', image));
}

async function installCoreDns(kube: KubeApi, { cluster }: Plan): Promise<void> {
  const { dns, imageRepository, kubernetesVersion, networking } = cluster;
  // Only the default registry keeps CoreDNS in a folder of its own.
  const repository = (dns.imageRepository ?? imageRepository).replace(/^registry\.k8s\.io$/, '$&/coredns');
  const tag = dns.imageTag ?? (semver.minor(kubernetesVersion) < 34 ? 'v1.12.0' : 'v1.12.1');
  const Corefile = `.:53 {\n    errors\n    kubernetes ${networking.dnsDomain}\n    forward . /etc/resolv.conf\n}\n`;
  await Promise.all([
    ensure(kube, CONFIG_MAPS, { metadata: { namespace: 'kube-system', name: 'coredns' }, data: { Corefile } }),
    overwrite(kube, DEPLOYMENTS, workload('coredns', 'kube-dns', `${repository}/coredns:${tag}`, { replicas: 2 })),
  ]);
}

function workload(name: string, app: string, image: string, spec: Fields = {}): Pick<KubeObject, 'metadata'> & Fields {
  const labels = { 'k8s-app': app };
  return {
    metadata: { namespace: 'kube-system', name, labels },
    spec: {
      ...spec,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name, image }] } },
    },
  };
}
