import { once } from 'node:events';
import { isIP } from 'node:net';
import { connect } from 'node:tls';

const HANDSHAKE_TIMEOUT_MS = 2000;

/** When a server's certificate expires, or `undefined` if it doesn't answer. No data is sent, so it isn't verified. */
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
