import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';

const HANDSHAKE_TIMEOUT_MS = 2000;

/**
 * When a server's certificate expires, or `undefined` if it doesn't answer. No data is sent, so it isn't verified. It
 * closes the connection.
 */
export async function servedUntil(connection: Duplex): Promise<number | undefined> {
  const socket = connect({ socket: connection.on('error', () => {}), rejectUnauthorized: false });
  const timer = setTimeout(() => connection.destroy(), HANDSHAKE_TIMEOUT_MS);
  try {
    return await new Promise((resolve) => {
      socket.once('secureConnect', () => resolve(socket.getPeerX509Certificate()?.validToDate.getTime()));
      for (const event of ['error', 'close']) socket.on(event, () => resolve(undefined));
    });
  } finally {
    clearTimeout(timer);
    connection.destroy();
  }
}
