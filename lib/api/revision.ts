import { createHash } from 'node:crypto';
import { prune } from '../kube/prune.ts';
import { normalizeEtcd, type ControlPlaneSpec } from './control-plane.ts';
import type { EtcdClusterSpec } from './etcd-cluster.ts';
import { etcdVersion, kubernetesVersion } from './versions.ts';

/**
 * A revision is the hash of what a machine is built from. Machines carry it for life, so it is a stored format: the
 * hash of a given spec must never change. A field that holds its default is left out of the hash, which lets a later
 * release add a field, or write a default into the spec, without replacing any machine. List each such default here.
 */
const DEFAULTS: Readonly<Record<string, unknown>> = {
  'kubeadm.format': 'cloud-config',
  'kubeadm.files.[].contentFormat': 'Raw',
  'kubeadm.clusterConfiguration.certificatesDir': '/etc/kubernetes/pki',
  'kubeadm.clusterConfiguration.encryptionAlgorithm': 'RSA-2048',
  'kubeadm.clusterConfiguration.etcd.external.caFile': '/etc/kubernetes/pki/etcd/ca.crt',
  'kubeadm.clusterConfiguration.etcd.external.certFile': '/etc/kubernetes/pki/apiserver-etcd-client.crt',
  'kubeadm.clusterConfiguration.etcd.external.keyFile': '/etc/kubernetes/pki/apiserver-etcd-client.key',
  'kubeadm.joinConfiguration.caCertPath': '/etc/kubernetes/pki/ca.crt',
  'bootstrap.format': 'cloud-config',
  'bootstrap.files.[].contentFormat': 'Raw',
  'bootstrap.ignition.version': '2.3',
  dataDir: '/var/lib/etcd',
};

// A change to these fields needs no new machine.
const IGNORED = [
  'kubeadm.clusterConfiguration.caCertificateValidityPeriodDays',
  'kubeadm.clusterConfiguration.dns',
  'kubeadm.initConfiguration.bootstrapTokens',
  'kubeadm.joinConfiguration.discovery',
];

export function controlPlaneRevision(given: ControlPlaneSpec): string {
  const spec = normalizeEtcd(given);
  return hash({
    version: kubernetesVersion(spec.version),
    infrastructure: spec.machineTemplate.spec.infrastructureRef,
    kubeadm: spec.kubeadmConfigSpec,
  });
}

export function etcdRevision(spec: EtcdClusterSpec): string {
  const { infrastructureRef, version } = spec.machineTemplate.spec;
  return hash({
    version: etcdVersion(spec.version),
    infrastructure: infrastructureRef,
    machineVersion: version && kubernetesVersion(version),
    memberNetwork: spec.memberNetwork,
    extraArgs: spec.extraArgs,
    extraSANs: spec.extraSANs?.toSorted(),
    dataDir: spec.dataDir,
    bootstrap: spec.bootstrap,
  });
}

function hash(inputs: object): string {
  // An empty list of taints means "none", where no list means kubeadm's own.
  const text = JSON.stringify(prune(canonical(inputs, []), ['taints']));
  return `v1-${createHash('sha256').update(text).digest('hex').slice(0, 16)}`;
}

function canonical(value: unknown, path: string[]): unknown {
  const field = path.join('.');
  if (IGNORED.includes(field) || DEFAULTS[field] === value) return undefined;
  if (Array.isArray(value)) return value.map((item: unknown) => canonical(item, [...path, '[]']));
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, child]) => [key, canonical(child, [...path, key])]));
}
