import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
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

export const objectsOf = ({ controlPlane, etcd, servers, hosts }) =>
  [controlPlane, etcd, ...servers, ...hosts].filter(Boolean);
