import type { Node, Pod } from '../../lib/kube/objects.ts';
import { ADVERTISED } from '../../functions/observe/workload.ts';
import { isIsolated, memberOn, reach, serves, type Contact } from './etcd.ts';
import {
  addressIn,
  etcdUrlsOf,
  hasExpired,
  serverAt,
  providerIdOf,
  serverOf,
  type Transition,
  type RegisteredNode,
  type Server,
  type State,
} from './state.ts';

/** The workload cluster's API servers, and the Nodes and Pods by which they show their health. */

export function isListening(server: Server | undefined): server is Server {
  return server?.runsApi === true && server.outage !== 'power' && server.outage !== 'api';
}

/** The etcd member through which this API server answers, if it does. */
export function etcdBehind(state: State, server: Server | undefined): Contact | undefined {
  if (!isListening(server)) return undefined;
  if (!server.endpoints?.length) return [memberOn(state, server)].find(serves);
  const urls = etcdUrlsOf(server);
  // Its client takes turns among the members that accept connections. The model assumes the worst of that.
  if (urls.some((endpoint) => isIsolated(serverAt(state, addressIn(endpoint))))) return undefined;
  for (const endpoint of urls) {
    const contact = reach(state, endpoint);
    if (serves(contact)) return contact;
  }
  return undefined;
}

export const isServed = (state: State): boolean =>
  state.servers.some((server) => etcdBehind(state, server) && !hasExpired(state, server));
export const isApiUp = (state: State): boolean => !state.provider.balancerDown && isServed(state);

const isKubeletUp = (server: Server | undefined): boolean => server !== undefined && server.outage !== 'power';

export function nodeObjects(state: State): Node[] {
  const { nodeIds } = state.provider;
  return state.nodes.map(({ name, machine, address, createdAt, silent }) => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, creationTimestamp: createdAt === undefined ? undefined : new Date(createdAt).toISOString() },
    spec: nodeIds === 'none' ? {} : { providerID: providerIdOf(nodeIds ? name : machine) },
    status: {
      conditions: [{ type: 'Ready', status: silent ? 'Unknown' : 'True' }],
      addresses: nodeIds === 'none' ? [] : [{ type: 'InternalIP', address }],
    },
  }));
}

const READY: Pod['status'] = { conditions: [{ type: 'Ready', status: 'True' }] };

export function podObjects(state: State): Pod[] {
  const pods: Pod[] = [];
  for (const node of state.nodes) {
    const server = serverOf(state, node.machine);
    const add = (component: string, ready: boolean): void => {
      const status = ready || !isKubeletUp(server) ? READY : undefined;
      const annotations = component === 'kube-apiserver' ? { [ADVERTISED]: `${node.address}:6443` } : undefined;
      pods.push({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: `${component}-${node.name}`, annotations, resourceVersion: status ? '1' : '2' },
        status,
      });
    };
    add('kube-apiserver', etcdBehind(state, server) !== undefined);
    add('kube-controller-manager', true);
    add('kube-scheduler', true);
    if (!server?.endpoints?.length) add('etcd', serves(memberOn(state, server)));
  }
  return pods;
}

/** A Node's name is not its Machine's, and one may be a prefix of another. */
export function registerNode(state: State, { machine, address }: Server): void {
  if (state.nodes.some((node) => node.machine === machine)) return;
  let name = `node-${machine.slice(machine.lastIndexOf('-') + 1)}`;
  // Machine numbers are used again after the objects have been restored from a backup.
  while (state.nodes.some((node) => node.name === name)) name += 'b';
  state.nodes = [...state.nodes, { name, machine, address, createdAt: state.now }];
}

export function nodeTransitions(state: State, transitions: Transition[]): void {
  for (const node of state.nodes) {
    const silent = !isKubeletUp(serverOf(state, node.machine));
    if (silent === (node.silent ?? false) || !isApiUp(state)) continue;
    const run = (): void => {
      state.nodes = state.nodes.map((each): RegisteredNode => (each === node ? { ...node, silent } : each));
    };
    transitions.push({ name: `${node.name} is ${silent ? 'missed' : 'back'}`, ms: silent ? 40_000 : 1000, run });
  }
}
