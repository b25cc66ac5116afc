import type { EtcdApi } from '../lib/etcd/api.ts';
import type { KubeApi } from '../lib/kube/api.ts';
import type { Ports } from './ports.ts';

type Check = () => Promise<void>;

/** The same ports, which send a change only once `check` has passed. */
export function fenced(ports: Ports, check: Check): Ports {
  return {
    kube: fencedKube(ports.kube, check),
    workload: (access) => fencedKube(ports.workload(access), check),
    etcd: (endpoint, authority) => fencedEtcd(ports.etcd(endpoint, authority), check),
    forwardedEtcd: (access, pod, authority) => fencedEtcd(ports.forwardedEtcd(access, pod, authority), check),
    knock: (host, port) => ports.knock(host, port),
    servedUntil: (...args) => ports.servedUntil(...args),
    storage: (access) => ports.storage(access),
    startTask: (key, task) => check().then(() => ports.startTask(key, task)),
    repeat: (ms, action) => ports.repeat(ms, action),
    now: () => ports.now(),
  };
}

function fencedKube(kube: KubeApi, check: Check): KubeApi {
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
    addLearner: (peerUrl) => check().then(() => etcd.addLearner(peerUrl)),
    promote: (id) => check().then(() => etcd.promote(id)),
    remove: (id) => check().then(() => etcd.remove(id)),
    moveLeader: (to) => check().then(() => etcd.moveLeader(to)),
    disarm: (alarm) => check().then(() => etcd.disarm(alarm)),
    compact: (revision) => check().then(() => etcd.compact(revision)),
    defragment: () => check().then(() => etcd.defragment()),
    snapshot: (signal) => etcd.snapshot(signal),
  };
}
