import { X509Certificate } from 'node:crypto';
import { checkServerIdentity, createSecureContext, type DetailedPeerCertificate, type TLSSocket } from 'node:tls';
import { ChannelCredentials, type experimental } from '@grpc/grpc-js';
import { trustAnchorsOf } from '../pki/certificates.ts';
import { certificatesIn, tlsTrustOptions } from '../pki/pem.ts';
import { OTHER_MEMBER, type ExpectedMember, type MemberCertificate } from './api.ts';
import type { EtcdCredentials } from './client.ts';
import { socketAddress } from './endpoints.ts';
import { readMemberCertificate } from './member-pki.ts';

const SERVER_AUTH = '1.3.6.1.5.5.7.3.1';

/**
 * Mutual TLS that also accepts a certificate whose only problem is that it has expired, so that such a cluster can
 * still be backed up and restored. gRPC can only verify everything or nothing, so this class checks each connection
 * before gRPC gets it.
 */
export class MemberTls extends ChannelCredentials {
  /** The certificate on the last accepted connection. */
  served: MemberCertificate | undefined;
  readonly #unchecked: ChannelCredentials;
  readonly #caCert: string;
  readonly #names: string[];
  readonly #expected: ExpectedMember | undefined;

  /** The member's certificate has to be for one of `names`, and that of the expected member if there is one. */
  constructor({ caCert, client }: EtcdCredentials, names: string[], expected?: ExpectedMember) {
    super();
    const context = createSecureContext({ ...client, ...tlsTrustOptions(caCert) });
    this.#unchecked = ChannelCredentials.createFromSecureContext(context, { rejectUnauthorized: false });
    this.#caCert = caCert;
    this.#names = names;
    this.#expected = expected;
  }

  _isSecure(): boolean {
    return true;
  }

  _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  _createSecureConnector(
    ...args: Parameters<ChannelCredentials['_createSecureConnector']>
  ): experimental.SecureConnector {
    const connector = this.#unchecked._createSecureConnector(...args);
    return {
      connect: async (socket) => {
        const secured = await connector.connect(socket);
        this.#accept(secured.socket as TLSSocket);
        return secured;
      },
      waitForReady: () => connector.waitForReady(),
      getCallCredentials: () => connector.getCallCredentials(),
      destroy: () => connector.destroy(),
    };
  }

  #accept(socket: TLSSocket): void {
    const { raw } = socket.getPeerCertificate();
    const served = readMemberCertificate(new X509Certificate(raw).toString());
    const problem =
      (socket.authorized ? undefined : this.#problemBesidesExpiry(socket)) ??
      (this.#isExpected(socket, served) ? undefined : OTHER_MEMBER);
    if (problem !== undefined) {
      socket.destroy();
      throw new Error(`the member's certificate is refused: ${problem}`);
    }
    this.served = served;
  }

  /** Every member's certificate is valid for localhost, so that name does not tell one from another. */
  #isExpected(socket: TLSSocket, served: MemberCertificate | undefined): boolean {
    if (!this.#expected) return true;
    const { url, machines } = this.#expected;
    if (served?.bootOf !== undefined) return machines.includes(served.bootOf);
    return !checkServerIdentity(socketAddress(url).host, socket.getPeerCertificate());
  }

  /** OpenSSL reports only the last problem that it finds, which is the expiry, and Node then skips the name check. */
  #problemBesidesExpiry(socket: TLSSocket): string | undefined {
    const reported = String(socket.authorizationError);
    const served = socket.getPeerCertificate();
    const isNamed = (): boolean => this.#names.some((name) => !checkServerIdentity(name, served));
    // Node checks the name only when everything else is valid, and only against the first of our names.
    if (reported === 'ERR_TLS_CERT_ALTNAME_INVALID' && isNamed()) return undefined;
    if (reported !== 'CERT_HAS_EXPIRED') return reported;
    const issuers = trustAnchorsOf(chainOf(socket.getPeerCertificate(true)), certificatesIn(this.#caCert));
    if (issuers.length === 0) return "it has expired, and is not signed by etcd's CA";
    if (issuers.every(({ validToDate }) => validToDate.getTime() < Date.now())) return "etcd's CA has expired";
    if (served.ext_key_usage?.includes(SERVER_AUTH) === false) return 'it has expired, and is not for a server';
    return isNamed() ? undefined : `it has expired, and is not for ${this.#names[0]}`;
  }
}

/** The certificate and its issuers. A root is its own issuer. */
function chainOf(served: DetailedPeerCertificate): X509Certificate[] {
  const issuer = served.issuerCertificate as DetailedPeerCertificate | undefined;
  return [new X509Certificate(served.raw), ...(issuer && issuer !== served ? chainOf(issuer) : [])];
}
