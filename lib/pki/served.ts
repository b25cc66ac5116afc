import { once } from 'node:events';
import { isIP } from 'node:net';
import { connect } from 'node:tls';

const HANDSHAKE_TIMEOUT_MS = 2000;

/** When the certificate that a server presents expires, if it answers. Nothing is sent, so nothing is verified. */
export async function servedUntil(host: string, port: number): Promise<number | undefined> {
  try {
    const socket = connect({ host, port, servername: isIP(host) ? undefined : host, rejectUnauthorized: false });
    try {
      await once(
        socket.on('error', () => {}),
        'secureConnect',
        { signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS) },
      );
      return socket.getPeerX509Certificate()?.validToDate.getTime();
    } finally {
      socket.destroy();
    }
  } catch {
    return undefined;
  }
}
