import { messageIn, type Message } from '../../lib/etcd/messages.ts';
import { changeEtcd, proveQuorum, type Contact } from './etcd.ts';

/** The roles in which Quorate and the machines leave each other messages. Even a read of them goes through Raft. */

export function list(contact: Contact): Message[] {
  proveQuorum(contact);
  return (contact.etcd.roles ?? []).flatMap((role) => messageIn(role) ?? []);
}

export function leave(contact: Contact, role: string): void {
  proveQuorum(contact);
  changeEtcd(contact.state, contact.etcd, { roles: [...new Set(contact.etcd.roles).add(role)].sort() });
}

export function remove(contact: Contact, role: string): void {
  proveQuorum(contact);
  changeEtcd(contact.state, contact.etcd, { roles: contact.etcd.roles?.filter((other) => other !== role) });
}
