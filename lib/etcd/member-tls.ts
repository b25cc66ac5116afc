import { X509Certificate } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { checkServerIdentity, connect, createSecureContext } from 'node:tls';
import type { DetailedPeerCertificate, PeerCertificate, SecureContext, TLSSocket } from 'node:tls';
import { trustAnchorsOf } from '../pki/certificates.ts';
import { certificatesIn, tlsTrustOptions } from '../pki/pem.ts';
import { OTHER_MEMBER, type ExpectedMember, type MemberCertificate } from './api.ts';
import type { EtcdCredentials } from './credentials.ts';
import { socketAddress } from './endpoints.ts';
import { readMemberCertificate } from './member-pki.ts';

const SERVER_AUTH = '1.3.6.1.5.5.7.3.1';

const contexts = new WeakMap<EtcdCredentials, WeakRef<SecureContext>>();

/** A context takes 30 KB. So a cluster's connections share one, and it lives only as long as they do. */
function contextOf(credentials: EtcdCredentials): SecureContext {
  const { caCert, client } = credentials;
  const context = contexts.get(credentials)?.deref() ?? createSecureContext({ ...client, ...tlsTrustOptions(caCert) });
  contexts.set(credentials, new WeakRef(context));
  return context;
}

/**
 * Starts mutual TLS, and gives the socket only if the member's certificate is for one of `names`, and is that of the
 * expected member if there is one. It accepts a certificate whose only problem is that it has expired, so that such a
 * cluster can still be backed up and restored. The caller closes `plain` if this fails.
 */
export async function secure(
  plain: Duplex,
  credentials: EtcdCredentials,
  names: string[],
  expected?: ExpectedMember,
): Promise<{ socket: TLSSocket; served: MemberCertificate | undefined }> {
  const socket = connect({
    socket: plain,
    servername: names[0],
    secureContext: contextOf(credentials),
    ALPNProtocols: ['h2'],
    // Node can only refuse everything that is invalid or nothing, so the checks follow the handshake.
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  await new Promise((resolve, reject) => {
    socket.once('secureConnect', resolve).on('error', reject);
    socket.once('close', () => reject(new Error('the connection to the member was closed before it was secure')));
  });
  const peer = socket.getPeerCertificate();
  const served = readMemberCertificate(new X509Certificate(peer.raw).toString());
  const problem =
    problemBesidesExpiry(socket, peer, credentials.caCert, names) ??
    (!expected || isExpected(expected, peer, served) ? undefined : OTHER_MEMBER);
  if (problem !== undefined) throw new Error(`the member's certificate is refused: ${problem}`);
  return { socket, served };
}

/** Every member's certificate is valid for localhost, so that name does not tell one from another. */
function isExpected({ url, machines }: ExpectedMember, peer: PeerCertificate, served?: MemberCertificate): boolean {
  if (served?.bootOf !== undefined) return machines.includes(served.bootOf);
  return !checkServerIdentity(socketAddress(url).host, peer);
}

function problemBesidesExpiry(
  socket: TLSSocket,
  peer: PeerCertificate,
  caCert: string,
  names: string[],
): string | undefined {
  const isNamed = names.some((name) => !checkServerIdentity(name, peer));
  if (socket.authorized) return isNamed ? undefined : 'ERR_TLS_CERT_ALTNAME_INVALID';
  const reported = String(socket.authorizationError);
  if (reported !== 'CERT_HAS_EXPIRED') return reported;
  // OpenSSL reports only the last problem that it finds, which is the expiry.
  const issuers = trustAnchorsOf(chainOf(socket.getPeerCertificate(true)), certificatesIn(caCert));
  if (issuers.length === 0) return "it has expired, and is not signed by etcd's CA";
  if (issuers.every(({ validToDate }) => validToDate.getTime() < Date.now())) return "etcd's CA has expired";
  if (peer.ext_key_usage?.includes(SERVER_AUTH) === false) return 'it has expired, and is not for a server';
  return isNamed ? undefined : `it has expired, and is not for ${names[0]}`;
}

/** The certificate and its issuers. A root is its own issuer. */
function chainOf(served: DetailedPeerCertificate): X509Certificate[] {
  const issuer = served.issuerCertificate as DetailedPeerCertificate | undefined;
  return [new X509Certificate(served.raw), ...(issuer && issuer !== served ? chainOf(issuer) : [])];
}
