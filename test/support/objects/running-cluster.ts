import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { controlPlane, etcdCluster, machine } from './api-objects.ts';

/** The objects of a running cluster as workers leave them, for tests to vary. */

export const SINCE = '2025-01-01T00:00:00Z';
export const endpoint = (number) => `https://10.0.0.${number}:2379`;

export function condition(type, holds, reason = type, message = '', lastTransitionTime = SINCE) {
  return { type, status: holds ? 'True' : 'False', reason, message, lastTransitionTime, observedGeneration: 1 };
}

/** Takes the place of the condition of its type. */
export function setCondition({ status }, ...args) {
  status.conditions = [...status.conditions.filter(({ type }) => type !== args[0]), condition(...args)];
}

export function runningCluster(
  name = 'demo',
  { namespace = 'default', members = 3, servers = 2, stacked = false } = {},
) {
  const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);
  const metadata = { name, namespace, generation: 1, creationTimestamp: SINCE };
  const status = (count) => ({
    replicas: count,
    readyReplicas: count,
    upToDateReplicas: count,
    conditions: [condition('Available', true), condition('Settled', true)],
  });
  const machineOf = (suffix, labels, annotations?) => {
    const made = machine(name, labels, { nodeRef: { name }, conditions: [condition('UpToDate', true)] });
    made.spec.version = 'v1.33.4';
    return { ...made, metadata: { ...made.metadata, ...metadata, name: `${name}-${suffix}`, annotations } };
  };
  const list = numbers(stacked ? servers : members).map((number) => ({
    id: `a${number}`,
    machine: `${name}-${stacked ? 'cp' : 'etcd'}-${number}`,
    endpoint: endpoint(number),
    role: number === 1 ? 'Leader' : 'Follower',
    healthy: true,
    version: '3.6.5',
  }));
  const endpoints = list.map((member) => member.endpoint);
  const given = stacked ? undefined : { [ANNOTATION.etcdEndpoints]: endpoints.join() };
  return {
    members: list,
    controlPlane: controlPlane({ replicas: servers, ...(!stacked && { etcdClusterRef: { name } }) }, metadata, {
      ...status(servers),
      initialization: { controlPlaneInitialized: true },
      ...(stacked && { etcdMembers: list }),
    }),
    etcd: stacked
      ? undefined
      : etcdCluster({ clusterName: name, replicas: members, version: '3.6.5' }, metadata, {
          ...status(members),
          endpoints,
          members: list,
        }),
    servers: numbers(servers).map((number) => machineOf(`cp-${number}`, { [LABEL.controlPlane]: '' }, given)),
    hosts: numbers(stacked ? 0 : members).map((number) => machineOf(`etcd-${number}`, { [LABEL.etcdCluster]: name })),
  };
}

/**
 * Both versions are changing, with stable endpoints on a private network. etcd-4 to etcd-6 are published, cp-2 and the
 * booting cp-4 to cp-6 have not acknowledged that, and so etcd-1 to etcd-3 are still there.
 */
export function stableUpgrade(name = 'demo') {
  const cluster = runningCluster(name, { members: 6, servers: 6 });
  const { etcd, controlPlane, members, servers } = cluster;
  const unacknowledgedMachines = [2, 4, 5, 6].map((number) => `${name}-cp-${number}`);
  Object.assign(etcd.spec, { replicas: 3, endpointMode: 'Stable' });
  Object.assign(etcd.status, { endpoints: [4, 5, 6].map(endpoint), access: 'PortForward', unacknowledgedMachines });
  Object.assign(controlPlane.spec, { replicas: 3, version: 'v1.34.3' });
  Object.assign(controlPlane.status, { readyReplicas: 3, upToDateReplicas: 3 });
  setCondition(controlPlane, 'Settled', false, 'MachineBooting', `${name}-cp-4 is booting.`);
  for (const member of members.slice(0, 3)) Object.assign(member, { retiring: true, version: '3.5.32' });
  for (const server of servers) server.metadata.annotations = { [ANNOTATION.etcdEndpoints]: STABLE_ENDPOINTS.join() };
  for (const server of servers.slice(0, 3)) setCondition(server, 'UpToDate', false);
  for (const server of servers.slice(3)) {
    server.spec.version = 'v1.34.3';
    delete server.status.nodeRef;
  }
  return cluster;
}

export const objectsOf = ({ controlPlane, etcd, servers, hosts }) =>
  [controlPlane, etcd, ...servers, ...hosts].filter(Boolean);
