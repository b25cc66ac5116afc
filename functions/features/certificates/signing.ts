import { z } from 'zod';
import { LOOPBACK_HOSTS } from '../../../lib/api/member-network.ts';
import type { Decision } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import type { CheckedMessage } from '../../model/etcd.ts';
import { acceptedKeyOf, hasFirstCertificate, isOffered, memberAddressOf } from '../../model/member-certificates.ts';
import { isNew, type MachineState } from '../../model/pool.ts';
import { firstAllowed } from '../../model/rule-list.ts';
import type { Refusal } from '../../model/step.ts';
import { isFirstMemberUsable } from '../../model/unseen-etcd.ts';
import { isCreatedFrom } from '../../model/working-spec.ts';
import { stopIfExpired } from './rules.ts';

/** Which certificates Quorate signs for external members, and which messages it removes from etcd. */

const Host = z.hostname().or(z.ipv6());
// Whoever can reach etcd can leave any number of messages. These limit the Events and the work that follow.
const REFUSAL_PAUSE_MS = 60_000;
const MAX_REMOVALS = 50;

/** The names that a machine's certificate has. Nothing in a message has any say in them. */
function hostsOf({ world, owner }: EtcdPool, machine: MachineState): string[] {
  const earlier = world.workingSpecs.etcd?.owner;
  const isEarlier =
    earlier?.kind === 'EtcdCluster' && !isCreatedFrom(owner, machine) && isCreatedFrom(earlier, machine);
  const reported = machine.addresses.filter((address) => Host.safeParse(address).success);
  return [...new Set([...reported, ...((isEarlier ? earlier : owner).spec.extraSANs ?? []), ...LOOPBACK_HOSTS])];
}

/** Why a request counts for nothing. A Machine gets certificates for one key only, the first that is accepted. */
function refusalOf({ world, machines, now }: EtcdPool, { message, request }: CheckedMessage): Refusal | undefined {
  const machine = machines.find(({ name }) => name === message.name);
  // A first member that API servers already use has to hand its data on before it goes.
  if (!machine || (machine.deleting && !(machine.isFirst && isFirstMemberUsable(world, now)))) return { why: 'gone' };
  const refuse = (why: Refusal['why']): Refusal => ({ why, machine: machine.name });
  if (!request) return refuse('forged');
  const isFirst = (acceptedKeyOf(machine) ?? request.publicKey) === request.publicKey;
  if (!isFirst || !isNew(machine) || machine.member?.certificate) return refuse('replayed');
  return request.expiresAt <= now ? refuse('expired') : undefined;
}

export function signFirstCertificate(pool: EtcdPool, machine: MachineState): Decision {
  const request = pool.world.etcd.messages?.find(
    (each) => each.message.name === machine.name && each.request && !refusalOf(pool, each),
  )?.request;
  const address = request && memberAddressOf(pool.world, machine);
  if (!request || address === undefined || hasFirstCertificate(pool, machine)) return undefined;
  const { publicKey } = request;
  return { step: 'sign-certificate', machine: machine.name, publicKey, address, hosts: hostsOf(pool, machine) };
}

export function signFirstCertificates(pool: EtcdPool): Decision[] {
  return pool.staying.map((machine) => signFirstCertificate(pool, machine));
}

/** It needs no request, because the member has just proved in a handshake, at its Machine's address, that it has the key. */
export function renewCertificates(pool: EtcdPool): Decision[] {
  const { world, machines, now } = pool;
  return machines.map((machine) => {
    const { name, member, renewAt = Infinity } = machine;
    const served = renewAt <= now && world.etcd.messages ? member?.certificate : undefined;
    const address = served && memberAddressOf(world, machine);
    if (!served || address === undefined) return undefined;
    const { publicKey, notAfter } = served;
    if (publicKey !== (acceptedKeyOf(machine) ?? publicKey)) return undefined;
    if (isOffered(world, machine, { publicKey, address, outlasts: Math.max(notAfter, now) })) return undefined;
    return { step: 'renew-certificate', machine: name, address, hosts: hostsOf(pool, machine) };
  });
}

/** Members that still reach each other find a renewal in their own database. Nothing else may change until they have. */
export function renewIfExpired(pool: EtcdPool): Decision {
  return stopIfExpired(pool) && firstAllowed(pool, [renewCertificates]);
}

/** Removes the messages that have served their purpose, and then those that are refused. */
export function removeMessages(pool: EtcdPool): Decision {
  const { world, now } = pool;
  const fates = (world.etcd.messages ?? []).map((checked) => ({ ...checked, fate: fateOf(pool, checked) }));
  // A request goes before its certificate. Left on its own by a crash, it would look like a replay.
  const used = fates
    .filter(({ fate }) => fate === 'used')
    .toSorted((a, b) => Number(b.request !== undefined) - Number(a.request !== undefined));
  // One step after the last machine has joined does for a whole rollout.
  if (used.length > 0 && !pool.staying.some(isNew))
    return { step: 'remove-messages', messages: used.slice(0, MAX_REMOVALS).map((it) => it.message) };
  if (now < (world.record.etcd.messagesRefusedAt ?? -Infinity) + REFUSAL_PAUSE_MS) return undefined;
  const refused = fates.flatMap(({ message, fate }) => (typeof fate === 'string' ? [] : { ...fate, message }));
  return refused.length > 0 ? { step: 'refuse-messages', refused: refused.slice(0, MAX_REMOVALS) } : undefined;
}

function fateOf(pool: EtcdPool, checked: CheckedMessage): 'needed' | 'used' | Refusal {
  const { world, machines, now } = pool;
  const { message, request, certificate } = checked;
  const machine = machines.find(({ name }) => name === message.name);
  const served = machine?.member?.certificate;
  if (message.kind === 'request') {
    const isAnswered = world.etcd.messages?.some(
      (other) => other.message.name === message.name && request && other.certificate?.publicKey === request.publicKey,
    );
    // The machine asks again until it has the answer, so the request stays until the member shows that it has.
    if (isAnswered) return served || machine?.deleting ? 'used' : 'needed';
    return refusalOf(pool, checked) ?? 'needed';
  }
  if (!machine) return 'used';
  if (!certificate) return { why: 'forged', machine: machine.name };
  const isOwn = certificate.publicKey === (served?.publicKey ?? acceptedKeyOf(machine));
  const isLater = certificate.notAfter > Math.max(now, served?.notAfter ?? 0);
  return isOwn && isLater && !(machine.deleting && isNew(machine)) ? 'needed' : 'used';
}
