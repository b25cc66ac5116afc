import { messageIn, roleName } from '../../lib/etcd/messages.ts';
import { leave } from './etcd-messages.ts';
import { memberOn, reach, serves } from './etcd.ts';
import { certificateIn, modelRequest, ownKeyOf, readModelCertificate, type ModelCertificate } from './member-pki.ts';
import { changeServer, hasExpired, serverAt, type Action, type Etcd, type Server, type State } from './state.ts';

/** How an etcd machine asks for its certificate, and installs that and its renewals. */

const TIMER_MS = 60_000;

/** The certificate for the server's own key that lasts longest, among those in etcd. */
export function latestOffer({ roles = [] }: Etcd, { machine }: Server): ModelCertificate | undefined {
  const offers = roles.flatMap((role) => {
    const message = role.startsWith(`quorate/certificate/${machine}/`) ? messageIn(role) : undefined;
    return (message && certificateIn(message)) ?? [];
  });
  return offers.filter(({ publicKey }) => publicKey === ownKeyOf(machine)).sort((a, b) => b.notAfter - a.notAfter)[0];
}

export function certificateAction(state: State, server: Server): Action | undefined {
  const { bootCertificate, certificate } = server;
  if (bootCertificate === undefined) return undefined;
  if (certificate !== undefined && (server.timerStopped || !state.etcds.some(({ roles }) => roles?.length)))
    return undefined;
  const held = readModelCertificate(certificate ?? bootCertificate);
  const contacts = server.member ? [memberOn(state, server)] : server.endpoints?.map((url) => reach(state, url));
  const contact = contacts?.find(serves);
  if (!held || !contact) return undefined;
  // A member that has run with its own certificate can read its database, which needs no connection.
  const isLocal = certificate !== undefined && server.member !== undefined;
  if (!isLocal && (held.notAfter <= state.now || hasExpired(state, serverAt(state, contact.self.address))))
    return undefined;
  const offer = latestOffer(contact.etcd, server);
  if (offer && (certificate === undefined || offer.notAfter > held.notAfter)) {
    const install = (): void => changeServer(state, server, { certificate: offer.pem, expiresAt: offer.notAfter });
    return certificate === undefined
      ? ['installs its certificate', 100, install]
      : ['installs its renewal', TIMER_MS, install];
  }
  const request = certificate === undefined ? roleName(modelRequest(server.machine)) : undefined;
  if (request === undefined || contact.etcd.roles?.includes(request)) return undefined;
  return ['asks for its certificate', 100, () => leave(contact, request)];
}
