import type { EtcdApi } from '../../lib/etcd/api.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { Clients } from '../clients.ts';

type Check = () => Promise<void>;

/** Wraps the clients so that `check` runs before every write. This stops a worker whose decision is no longer valid. */
export function fenced(clients: Clients, check: Check): Clients {
  return {
    kube: fencedKube(clients.kube, check),
    workload: (access) => fencedKube(clients.workload(access), check),
    etcd: (endpoint, ca) => fencedEtcd(clients.etcd(endpoint, ca), check),
    forwardedEtcd: (...args) => fencedEtcd(clients.forwardedEtcd(...args), check),
    memberPki: clients.memberPki,
    probePort: (host, port) => clients.probePort(host, port),
    servedUntil: (...args) => clients.servedUntil(...args),
    identityGrants: clients.identityGrants,
    storage: (access) => clients.storage(access),
    startTask: (key, task) => check().then(() => clients.startTask(key, task)),
    repeat: (ms, action) => clients.repeat(ms, action),
    now: () => clients.now(),
  };
}

export function fencedKube(kube: KubeApi, check: Check): KubeApi {
  return {
    get: (resource, name) => kube.get(resource, name),
    getMetadata: (resource, name) => kube.getMetadata(resource, name),
    list: (resource, selection) => kube.list(resource, selection),
    create: (resource, draft) => check().then(() => kube.create(resource, draft)),
    replace: (resource, object, subresource) => check().then(() => kube.replace(resource, object, subresource)),
    patch: (resource, name, patch, subresource) => check().then(() => kube.patch(resource, name, patch, subresource)),
    delete: (resource, name) => check().then(() => kube.delete(resource, name)),
  };
}

function fencedEtcd(etcd: EtcdApi, check: Check): EtcdApi {
  return {
    status: () => etcd.status(),
    proveQuorum: () => etcd.proveQuorum(),
    listMembers: () => etcd.listMembers(),
    connectedPeers: (peers) => etcd.connectedPeers(peers),
    metrics: () => etcd.metrics(),
    addLearner: (peerUrl) => check().then(() => etcd.addLearner(peerUrl)),
    promote: (id) => check().then(() => etcd.promote(id)),
    remove: (id) => check().then(() => etcd.remove(id)),
    moveLeader: (to) => check().then(() => etcd.moveLeader(to)),
    disarm: (alarm) => check().then(() => etcd.disarm(alarm)),
    listMessages: () => etcd.listMessages(),
    leaveMessage: (message) => check().then(() => etcd.leaveMessage(message)),
    removeMessage: (message) => check().then(() => etcd.removeMessage(message)),
    compact: (revision) => check().then(() => etcd.compact(revision)),
    defragment: () => check().then(() => etcd.defragment()),
    snapshot: (signal) => etcd.snapshot(signal),
    latestRevision: () => etcd.latestRevision(),
    revisionsAfter: (revision, signal) => etcd.revisionsAfter(revision, signal),
    leaseTtl: (id) => etcd.leaseTtl(id),
  };
}
