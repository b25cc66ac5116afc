import { API_VERSION } from '../../../lib/api/names.ts';

/** The smallest valid objects, for tests to vary. */

export const machineTemplate = {
  spec: {
    infrastructureRef: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name: 'demo' },
  },
};

export const controlPlane = (spec = {}, metadata = {}, status?) => ({
  apiVersion: API_VERSION,
  kind: 'ControlPlane',
  metadata: { name: 'demo', namespace: 'default', ...metadata },
  spec: { version: 'v1.33.4', machineTemplate, ...spec },
  ...(status && { status }),
});

export const etcdCluster = (spec = {}, metadata = {}, status?) => ({
  apiVersion: API_VERSION,
  kind: 'EtcdCluster',
  metadata: { name: 'demo', namespace: 'default', ...metadata },
  spec: { clusterName: 'demo', version: '3.4.15', machineTemplate, ...spec },
  ...(status && { status }),
});

export const cluster = (name, controlPlaneName?, status?) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Cluster',
  metadata: { name, namespace: 'default' },
  spec: {
    paused: false,
    ...(controlPlaneName && {
      controlPlaneRef: { apiGroup: 'quorate.cluster.x-k8s.io', kind: 'ControlPlane', name: controlPlaneName },
    }),
  },
  ...(status && { status }),
});

export const machine = (clusterName, labels = {}, status?) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Machine',
  metadata: {
    name: `${clusterName}-1`,
    namespace: 'default',
    labels: { 'cluster.x-k8s.io/cluster-name': clusterName, ...labels },
  },
  spec: {
    clusterName,
    bootstrap: { dataSecretName: 'data' },
    infrastructureRef: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachine', name: 'demo' },
  },
  ...(status && { status }),
});

/** The part of a ControlPlane's spec that lists etcd endpoints. */
export const external = (endpoints?) => ({
  kubeadmConfigSpec: { clusterConfiguration: { etcd: { external: endpoints ? { endpoints } : {} } } },
});

export const managed = (endpoints?) => ({ etcdClusterRef: { name: 'demo' }, ...(endpoints && external(endpoints)) });
