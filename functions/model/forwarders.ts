import { sameEndpoints } from '../../lib/etcd/endpoints.ts';
import { STABLE_ENDPOINTS, type MemberList } from '../../lib/etcd/member-list.ts';
import type { MachineFacts, World } from './world.ts';

/** What is known about the forwarders, which lead the stable endpoints of each control-plane machine to etcd's members. */
export interface Forwarders {
  /** The list in the forwarders' Secret. New machines boot with it, and running ones get a copy through etcd. */
  list?: MemberList;
}

/** Whether new API servers are to get the stable endpoints. */
export function wantsStableEndpoints({ etcd, etcdCluster }: Pick<World, 'etcd' | 'etcdCluster'>): boolean {
  return etcd.mode === 'managed' && etcdCluster?.spec.endpointMode === 'Stable';
}

export function hasForwarder({ etcdEndpoints }: Pick<MachineFacts, 'etcdEndpoints'>): boolean {
  return etcdEndpoints !== undefined && sameEndpoints(etcdEndpoints, STABLE_ENDPOINTS);
}
