import { EtcdDenial, OTHER_MEMBER, type EtcdApi, type ForwardedPort } from '../../lib/etcd/api.ts';
import { roleName } from '../../lib/etcd/messages.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { NODES, PODS } from '../../lib/kube/resources.ts';
import type { Clients } from '../../functions/clients.ts';
import { create, patch, replace } from './api-server.ts';
import * as data from './etcd-data.ts';
import * as messages from './etcd-messages.ts';
import * as etcd from './etcd.ts';
import { forwardedTo } from './forwarder.ts';
import { modelPki } from './member-pki.ts';
import { all, find, remove, select, type Api } from './objects.ts';
import { endpointAt, serverAt, serverOf, type Server, type State } from './state.ts';
import { modelStore } from './storage.ts';
import { isApiUp, isListening, isServed, nodeObjects, podObjects, etcdBehind } from './workload.ts';

/** A request that may change something. */
export type Write =
  | ApiWrite
  | EtcdWrite
  | { to: 'storage'; verb: 'save' | 'erase'; path: string }
  | { to: 'queue'; verb: 'start'; task: string };

export type ApiWrite = { to: Api; verb: ApiVerb; kind: string; name: string; body?: object };
export type EtcdWrite = { to: 'etcd'; verb: EtcdVerb; argument: string; contact?: etcd.Contact };

type ApiVerb = 'create' | 'replace' | 'patch' | 'status' | 'delete';
type EtcdVerb =
  'add' | 'promote' | 'remove' | 'move-leader' | 'disarm' | 'compact' | 'defragment' | 'leave-message' | 'drop-message';

/** Intercepts each request of a worker. It may drop the request by not running `perform`, or hide the reply. */
export type Gate = <T>(perform: () => T, write?: Write) => Promise<T>;

const ETCD_PORT = 2379;

const passThrough: Gate = (perform) => Promise.try(perform);

export function modelClients(state: State, gate: Gate = passThrough): Clients {
  const clients: Clients = {
    kube: kubeApi(state, 'management', gate),
    workload: () => kubeApi(state, 'workload', behindBalancer(state, gate)),
    etcd: (endpoint, { cert }) => etcdApi(() => asQuorate(dial(state, endpoint), cert), gate),
    forwardedEtcd: (_, target, { cert }) => etcdApi(() => asQuorate(forward(state, target), cert), gate),
    memberPki: modelPki(() => clients.now()),
    probePort: (address, port) => gate(() => probePort(state, address, port)).catch(() => 'silent' as const),
    servedUntil: (_, pod, _port, machine) => {
      const server = serverOfPod(state, pod, 'kube-apiserver');
      // Most of the model's certificates never expire. A Pod on an unknown machine still answers, to show that it runs.
      const endless = machine === undefined ? Infinity : undefined;
      return Promise.resolve(isListening(server) ? (server.expiresAt ?? endless) : undefined);
    },
    storage: (access) => Promise.resolve(modelStore(state, gate, access)),
    startTask: (_, task) =>
      gate(() => void (state.tasks = [...(state.tasks ?? []), task]), { to: 'queue', verb: 'start', task: task.task }),
    changeProgress: () => Promise.resolve(state.changeProgress),
    repeat: () => ({ [Symbol.dispose]() {} }),
    now: () => state.now,
  };
  return clients;
}

function kubeApi(state: State, to: Api, gate: Gate): KubeApi {
  return {
    get: (resource, { name }) => gate(() => find(state, resource, name, to)),
    getMetadata: (resource, { name }) => gate(() => find(state, resource, name, to)?.metadata),
    list: <T extends KubeObject>(...[resource, selection]: Parameters<KubeApi['list']>) =>
      gate((): KubeObject[] => {
        // The control plane's Nodes and static Pods follow from its servers. Any others are stored.
        if (resource.kind === NODES.kind && !selection?.labelSelector?.startsWith('!')) return nodeObjects(state);
        if (resource.kind === PODS.kind && !selection?.fieldSelector) return podObjects(state);
        return select(all(state, resource, to), selection);
      }) as Promise<T[]>,
    create: (resource, body) =>
      gate(() => create(state, resource, body as never, to), {
        to,
        verb: 'create',
        kind: resource.kind,
        name: body.metadata.name,
        body,
      }),
    replace: ({ kind }, body, subresource) =>
      gate(() => replace(state, body, subresource, to), {
        to,
        verb: subresource ?? 'replace',
        kind,
        name: body.metadata.name,
        body,
      }),
    patch: (resource, { name }, body, subresource) =>
      gate(() => patch(state, resource, name, body as never, subresource, to), {
        to,
        verb: subresource ? 'status' : 'patch',
        kind: resource.kind,
        name,
        body,
      }),
    delete: (resource, { name, uid }) => {
      const perform = (): void => {
        if (resource.kind === NODES.kind) state.nodes = state.nodes.filter((node) => node.name !== name);
        const object = find(state, resource, name, to);
        if (uid === undefined || object?.metadata.uid === uid) remove(state, object, to);
      };
      return gate(perform, { to, verb: 'delete', kind: resource.kind, name });
    },
  };
}

function probePort(state: State, address: string, port: number): 'open' | 'refused' | 'silent' {
  if (state.provider.privateNetwork) return state.provider.privateNetwork === 'silent' ? 'silent' : 'refused';
  if (state.provider.firewalled) return 'silent';
  const listens = port === ETCD_PORT ? etcd.reach(state, endpointAt(address)) : isListening(serverAt(state, address));
  return listens ? 'open' : 'refused';
}

/** The load balancer hangs up when no API server is ready. */
function behindBalancer(state: State, gate: Gate): Gate {
  let checked: { servers: unknown; etcds: unknown; up: boolean } | undefined;
  const connect = (): void => {
    const { servers, etcds } = state;
    if (checked?.servers !== servers || checked.etcds !== etcds) checked = { servers, etcds, up: isServed(state) };
    if (checked.up && !state.provider.balancerDown) return;
    const expired = !state.provider.balancerDown && servers.some((server) => etcdBehind(state, server));
    const code = expired ? 'CERT_HAS_EXPIRED' : 'ECONNRESET';
    throw new Error('got no answer', { cause: Object.assign(new Error('socket hang up'), { code }) });
  };
  return (perform, write) =>
    gate(() => {
      connect();
      return perform();
    }, write);
}

function serverOfPod(state: State, pod: string, component: string): Server | undefined {
  const wanted = pod.slice(component.length + 1);
  const node = state.nodes.find(({ name }) => name === wanted);
  return node && serverOf(state, node.machine);
}

/** Without a member or an error, the connection is refused. */
type Dialled = etcd.Contact | Error | undefined;

function dial(state: State, endpoint: string): Dialled {
  const { privateNetwork } = state.provider;
  if (!privateNetwork) return etcd.reach(state, endpoint);
  return privateNetwork === 'silent' ? new Error('DEADLINE_EXCEEDED') : undefined;
}

function forward(state: State, { pod, port, member }: ForwardedPort): Dialled {
  if (port === ETCD_PORT) {
    const server = serverOfPod(state, pod, 'etcd');
    return server?.outage !== 'client-port' && isApiUp(state) ? etcd.memberOn(state, server) : undefined;
  }
  const server = serverOfPod(state, pod, 'kube-apiserver');
  if (!server || server.outage === 'power' || state.provider.tunnelsDown || !isApiUp(state))
    return new Error('port-forward: Unexpected server response: 500');
  const url = forwardedTo(server, port);
  const contact = url === undefined ? undefined : etcd.reach(state, url);
  if (!contact || !member) return contact;
  const bootOf = etcd.status(contact).certificate?.bootOf;
  const isMeant = bootOf === undefined ? url === member.url : member.machines.includes(bootOf);
  return isMeant ? contact : new Error(`the member's certificate is refused: ${OTHER_MEMBER}`);
}

/** Returns the member, or the error that Quorate gets when it connects. */
function asQuorate(contact: Dialled, caCert: string): etcd.Contact | Error {
  if (contact instanceof Error) return contact;
  if (!contact) return new Error('connect ECONNREFUSED');
  const { trusts = caCert, deniesQuorate } = contact.etcd;
  if (serverAt(contact.state, contact.self.address)?.outage === 'quorate') return new Error('DEADLINE_EXCEEDED');
  if (trusts !== caCert) return new Error("the member's certificate is refused: UNABLE_TO_VERIFY_LEAF_SIGNATURE");
  return deniesQuorate ? new EtcdDenial('etcd denies access') : contact;
}

function etcdApi(connect: () => etcd.Contact | Error, gate: Gate): EtcdApi {
  const contact = (): etcd.Contact => {
    const found = connect();
    if (found instanceof Error) throw found;
    return found;
  };
  const change = <A extends string>(
    verb: EtcdVerb,
    apply: (contact: etcd.Contact, argument: A) => void,
    argument: A,
  ): Promise<void> => {
    const found = connect();
    const write = { to: 'etcd', verb, argument, contact: found instanceof Error ? undefined : found } as const;
    return gate(() => apply(contact(), argument), write);
  };
  return {
    status: () => gate(() => etcd.status(contact())),
    proveQuorum: () => gate(() => etcd.proveQuorum(contact())),
    listMembers: () => gate(() => etcd.listMembers(contact())),
    connectedPeers: (peers) => gate(() => etcd.connectedPeers(contact()).filter((id) => peers.includes(id))),
    metrics: () => Promise.reject(new Error('A simulated member has no metrics, as no decision may depend on them')),
    addLearner: (peerUrl) => change('add', etcd.addLearner, peerUrl),
    promote: (id) => change('promote', etcd.promote, id),
    remove: (id) => change('remove', etcd.removeMember, id),
    moveLeader: (id) => change('move-leader', etcd.moveLeader, id),
    disarm: (alarm) => change('disarm', (member) => data.disarm(member, alarm), `${alarm.type} ${alarm.member}`),
    listMessages: () => gate(() => messages.list(contact())),
    leaveMessage: (message) => change('leave-message', messages.leave, roleName(message)),
    removeMessage: (message) => change('drop-message', messages.remove, roleName(message)),
    compact: (revision) => change('compact', data.compact, String(revision)),
    defragment: () => change('defragment', data.defragment, ''),
    snapshot: () => stream(() => gate(() => data.snapshot(contact()))),
    latestRevision: () => gate(() => data.latestRevision(contact())),
    async *revisionsAfter(after) {
      for (let revision = after + 1; ; revision++) yield await gate(() => data.revisionOf(contact(), revision));
    },
    leaseTtl: () => Promise.resolve(undefined),
  };
}

async function* stream(read: () => Promise<object>): AsyncGenerator<Uint8Array> {
  yield Buffer.from(JSON.stringify(await read()));
}
