import type { Server } from 'node:https';
import type { Socket } from 'node:net';

/**
 * Gives a function that ends each connection as soon as it carries no request. Node's own `close` waits a minute or
 * more for one that has not been used yet, and an API server keeps spare connections open.
 */
export function trackIdleConnections(server: Server): () => void {
  const idle = new Set<Socket>();
  let closing = false;
  const markIdle = (socket: Socket): void => {
    if (closing) socket.destroySoon();
    else if (!socket.destroyed) idle.add(socket);
  };
  server.on('secureConnection', (socket) => markIdle(socket.once('close', () => idle.delete(socket))));
  server.on('request', ({ socket }, response) => {
    idle.delete(socket);
    response.once('finish', () => markIdle(socket));
  });
  return () => {
    closing = true;
    for (const socket of idle) socket.destroySoon();
  };
}
