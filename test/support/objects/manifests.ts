import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { FROM, ON_REAL_MACHINES } from './versions.ts';

const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
const QUORATE = 'quorate.cluster.x-k8s.io';

export const machineTemplate = (name) => ({
  spec: { infrastructureRef: { apiGroup: INFRASTRUCTURE, kind: 'LocalMachineTemplate', name } },
});

export const localTemplate = (name, spec = {}) => ({
  apiVersion: `${INFRASTRUCTURE}/v1alpha1`,
  kind: 'LocalMachineTemplate',
  metadata: { name },
  spec: { template: { spec } },
});

export const etcdCluster = (name, spec = {}) => ({
  apiVersion: `${QUORATE}/v1alpha1`,
  kind: 'EtcdCluster',
  metadata: { name },
  spec: { clusterName: name, version: FROM.etcd, machineTemplate: machineTemplate(name), ...spec },
});

/** Without `etcd`, there is no EtcdCluster. Both kinds have one machine unless they say otherwise. */
export function clusterObjects(name, { etcd, controlPlane = {}, machine = {}, zones, privateNetwork }) {
  const metadata = { name };
  const etcdClusterRef = etcd && { name };
  // Real machines lack the etcd that kubeadm would choose.
  const local = { imageTag: `${FROM.etcd}-0` };
  const kubeadmConfigSpec = ON_REAL_MACHINES && !etcd ? { clusterConfiguration: { etcd: { local } } } : undefined;
  return [
    {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata,
      spec: {
        infrastructureRef: { apiGroup: INFRASTRUCTURE, kind: 'LocalCluster', name },
        controlPlaneRef: { apiGroup: QUORATE, kind: 'ControlPlane', name },
      },
    },
    {
      apiVersion: `${INFRASTRUCTURE}/v1alpha1`,
      kind: 'LocalCluster',
      metadata,
      spec: { failureDomains: zones?.map((zone) => ({ name: zone })), privateNetwork },
    },
    localTemplate(name, machine),
    ...(etcd ? [etcdCluster(name, etcd)] : []),
    {
      apiVersion: `${QUORATE}/v1alpha1`,
      kind: 'ControlPlane',
      metadata,
      spec: {
        version: FROM.kubernetes,
        machineTemplate: machineTemplate(name),
        etcdClusterRef,
        kubeadmConfigSpec,
        ...controlPlane,
      },
    },
  ];
}

/** The objects of a file in `deploy/examples`, for a cluster of another name. */
export function exampleObjects(example, name) {
  const text = readFileSync(new URL(`../../../deploy/examples/${example}.yaml`, import.meta.url), 'utf8');
  return parseAllDocuments(text.replaceAll(': demo', `: ${name}`)).map((document) => document.toJS());
}

export const asList = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
