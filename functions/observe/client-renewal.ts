import { certificateMessage } from '../../lib/etcd/messages.ts';
import { API_SERVERS } from '../../lib/kubeadm/renew-etcd-client.ts';
import type { Clients } from '../clients.ts';
import { machinesAwaitingRenewal, withClientExpiries } from '../model/client-certificate.ts';
import { healthyVotersOf } from '../model/members.ts';
import type { World } from '../model/world.ts';
import { dialMember } from './etcd.ts';
import { keyPairIn, type ClusterSecrets } from './secrets.ts';

// Whoever can reach etcd can leave any number of messages.
const MAX_REMOVALS = 100;

/**
 * Adds which client certificate each API server has. It asks etcd only while one awaits a renewal. An answer counts only if
 * it quotes the certificate that is now in the Secret, so one that a restore has brought back does no harm.
 */
export async function observeClientRenewal(clients: Clients, observed: World, secrets: ClusterSecrets): Promise<World> {
  const world = withClientExpiries(observed);
  const route = healthyVotersOf(world.etcd)[0]?.route;
  if (!route || machinesAwaitingRenewal(world).length === 0) return world;
  // If etcd refuses, as it may with authentication on, the machines are replaced instead.
  const listed = await dialMember(clients, world, secrets, route)
    .listMessages()
    .catch(() => undefined);
  if (!listed) return world;
  const { body } = certificateMessage(API_SERVERS, keyPairIn(secrets['apiserver-etcd-client']).cert);
  const relevant = listed.filter(({ kind, name }) => kind === 'installed' || name === API_SERVERS);
  const current = relevant.filter((message) => message.body === body);
  const senders = current.flatMap(({ kind, name }) => (kind === 'installed' ? name : []));
  const clientRenewal = {
    isOffered: current.some(({ kind }) => kind === 'certificate'),
    oldMessages: relevant.filter((message) => message.body !== body).slice(0, MAX_REMOVALS),
  };
  return { ...withClientExpiries(world, senders), clientRenewal };
}
