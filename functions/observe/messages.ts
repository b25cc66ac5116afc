import { ANNOTATION } from '../../lib/api/names.ts';
import type { Message } from '../../lib/etcd/messages.ts';
import type { Clients } from '../clients.ts';
import type { CheckedMessage, Membership } from '../model/etcd.ts';
import { bootCertificateOf, expectsMessages, messageRoute } from '../model/member-certificates.ts';
import type { World } from '../model/world.ts';
import { dialMember } from './etcd.ts';
import { casIn } from './key-ring.ts';
import type { ClusterSecrets } from './secrets.ts';

/** Reads the boot certificates of the machines that have no other yet. */
export function withBootExpiries({ memberPki }: Clients, machines: World['machines']): World['machines'] {
  const etcd = machines.etcd.map((machine) => {
    const pem = ANNOTATION.memberKey in machine.annotations ? undefined : bootCertificateOf(machine);
    return pem === undefined ? machine : { ...machine, bootExpiresAt: memberPki.read(pem)?.notAfter ?? 0 };
  });
  return { ...machines, etcd };
}

/** Gives all the messages in etcd, or `undefined` if they can't be read. */
export type MessageReader = () => Promise<Message[] | undefined>;

/** It asks etcd at most once, and only when it is called. */
export function messageReader(clients: Clients, world: World, secrets: ClusterSecrets): MessageReader {
  const route = messageRoute(world.etcd);
  let listing: ReturnType<MessageReader> | undefined;
  return async () => {
    if (!route) return undefined;
    listing ??= dialMember(clients, world, secrets, route)
      .listMessages()
      .catch(() => undefined);
    return listing;
  };
}

/** Reads the messages in etcd and verifies their signatures. In a settled cluster it nearly always reads nothing. */
export async function observeMessages(
  clients: Clients,
  world: World,
  secrets: ClusterSecrets,
  now: number,
  read: MessageReader,
): Promise<Pick<Membership, 'messages' | 'messagesUnreadable'>> {
  if (!expectsMessages(world, now) || !messageRoute(world.etcd)) return {};
  const listed = await read();
  if (!listed) return { messagesUnreadable: true };
  const cas = casIn(secrets['managed-etcd']);
  const check = (message: Message): CheckedMessage => {
    if (message.kind === 'certificate')
      return { message, certificate: clients.memberPki.verifyCertificate(message, cas) };
    const machine = world.machines.etcd.find(({ name }) => name === message.name);
    const boot = machine && bootCertificateOf(machine);
    const publicKey = boot === undefined ? undefined : clients.memberPki.verifyRequest(message, boot, cas);
    if (boot === undefined || publicKey === undefined) return { message };
    return { message, request: { publicKey, expiresAt: clients.memberPki.read(boot)?.notAfter ?? 0 } };
  };
  return { messages: listed.filter(isAboutMember).map(check) };
}

/** A Machine's name has no underscore, so names with one are free for messages that are about something else. */
const isAboutMember = ({ kind, name }: Message): boolean =>
  kind === 'request' || (kind === 'certificate' && !name.includes('_'));
