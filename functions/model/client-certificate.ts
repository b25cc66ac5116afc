import { senderAt } from '../../lib/kubeadm/renew-etcd-client.ts';
import { renewalTime } from './certificates.ts';
import { nodeOf } from './nodes.ts';
import type { PoolContext } from './pool.ts';
import type { MachineFacts, SecretFacts, World } from './world.ts';

/** Which client certificate for external etcd each API server has, and when it needs another. */

/** A machine whose timer works installs a renewal well within this time. */
export const MAX_PICK_UP_MS = 3_600_000;

/** Quorate renews only a Secret that it has issued. */
export function renewableSecret({ etcd, secrets }: World): SecretFacts | undefined {
  const secret = secrets['apiserver-etcd-client'];
  return etcd.mode === 'managed' && secret?.ours && secret.problem === undefined ? secret : undefined;
}

/** The machines that are not known to have the certificate in the Secret, or one that lasts as long. */
export function machinesAwaitingRenewal(world: World): MachineFacts[] {
  const { expiresAt = 0 } = renewableSecret(world) ?? {};
  return world.machines.controlPlane.filter((each) => !each.deleting && (each.etcdClientExpiresAt ?? 0) < expiresAt);
}

/**
 * A Machine's annotation has the expiry of the certificate that it booted with, and a KubeadmControlPlane's Machines have
 * none. This adds what the record remembers, and that a machine has the Secret's certificate if it was created after that
 * was signed, or if its address is among `senders`, which have said that they installed it.
 */
export function withClientExpiries(world: World, senders: string[] = []): World {
  const { record, etcd, secrets, machines } = world;
  if (etcd.mode !== 'managed') return world;
  const { issuedAt = Infinity, expiresAt = 0 } = secrets['apiserver-etcd-client'] ?? {};
  const isAt = (machine: MachineFacts, sender: string): boolean =>
    [...machine.addresses, ...(nodeOf(world, machine)?.addresses ?? [])].map(senderAt).includes(sender);
  const machinesAt = senders.map((sender) => machines.controlPlane.filter((machine) => isAt(machine, sender)));
  const controlPlane = machines.controlPlane.map((machine) => {
    const { name, createdAt, etcdClientExpiresAt: given = 0 } = machine;
    const known = Math.max(given, record.controlPlane.timers[name]?.etcdClientExpiresAt ?? 0);
    const hasAnswered = machinesAt.some((found) => found.length === 1 && found[0] === machine);
    const latest = hasAnswered || (known === 0 && issuedAt <= createdAt) ? Math.max(known, expiresAt) : known;
    return latest === given ? machine : { ...machine, etcdClientExpiresAt: latest };
  });
  return { ...world, machines: { ...machines, controlPlane } };
}

type Client = Pick<MachineFacts, 'createdAt' | 'etcdClientExpiresAt'>;
type Context = Pick<PoolContext, 'owner'> & { world: Pick<World, 'secrets'> };

/** The expiry of the machine's client certificate, once the Secret has a later one. */
export function renewableExpiry(
  { secrets }: Context['world'],
  { etcdClientExpiresAt: own = Infinity }: Client,
): number {
  return (secrets['apiserver-etcd-client']?.expiresAt ?? 0) > own ? own : Infinity;
}

/**
 * From when the life of a machine's client certificate is counted. The Secret is renewed at half of that life. If that came
 * late, as after a pause, this is later too, so that the machine has time to pick up the renewal.
 */
export function clientLifeStart(world: Context['world'], machine: Client): number {
  const { issuedAt = 0 } = world.secrets['apiserver-etcd-client'] ?? {};
  const own = renewableExpiry(world, machine);
  return Math.max(machine.createdAt, own === Infinity ? issuedAt : Math.min(2 * issuedAt - own, own));
}

/** By then a machine whose timer works has installed the renewal. */
export function pickUpDeadline(world: Context['world'], machine: Client): number {
  const [start, end] = [clientLifeStart(world, machine), renewableExpiry(world, machine)];
  return (start + end) / 2 + Math.min(MAX_PICK_UP_MS, (end - start) / 8);
}

/** When a ControlPlane replaces a machine that has not. */
export function clientReplacementTime(context: Context, machine: Client): number {
  const { world } = context;
  const usual = renewalTime(context, { createdAt: clientLifeStart(world, machine) }, renewableExpiry(world, machine));
  return Math.max(usual, pickUpDeadline(world, machine));
}
