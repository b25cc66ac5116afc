import { HistoryLost, type Alarm, type Revision } from '../../lib/etcd/api.ts';
import { changeEtcd, changeMember, proveQuorum, type Contact } from './etcd.ts';
import type { Snapshot } from './state.ts';

/** What etcd does with its data, as opposed to its members. */

export function snapshot({ state, etcd, self }: Contact): Snapshot {
  if (self.learner) throw new Error('etcdserver: rpc not supported for learner');
  return { revision: etcd.revision ?? 1, roles: etcd.roles, ...(etcd.unread ?? { nodes: state.nodes }) };
}

export function latestRevision(contact: Contact): { clusterId: string; revision: number } {
  proveQuorum(contact);
  return { clusterId: contact.etcd.id, revision: contact.etcd.revision ?? 1 };
}

/** Each revision writes its own number to one key, so a replay shows how far it has come. */
export function revisionOf({ etcd }: Contact, revision: number): Revision {
  if (revision <= (etcd.compacted ?? 0))
    throw new HistoryLost(`etcd compacted revision ${revision} before it was read`);
  return { revision, changes: [{ key: Buffer.from('revision'), value: Buffer.from(String(revision)) }] };
}

export function disarm(contact: Contact, { type, member }: Alarm): void {
  proveQuorum(contact);
  const alarms = contact.etcd.alarms?.filter((alarm) => alarm.type !== type || alarm.member !== member);
  changeEtcd(contact.state, contact.etcd, { alarms });
}

export function compact(contact: Contact): void {
  proveQuorum(contact);
  const { state, etcd } = contact;
  changeEtcd(state, etcd, {
    compacted: etcd.revision,
    members: etcd.members.map((member) => ({ ...member, usedBytes: etcd.liveBytes })),
  });
}

/** This only starts the defragmentation. One of `etcdTransitions` ends it. */
export function defragment({ state, self }: Contact): void {
  changeMember(state, self.id, { busy: true });
}
