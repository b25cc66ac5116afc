import type { Server } from 'node:https';
import type { Socket } from 'node:net';

/**
 * Gives a function that ends each connection as soon as it carries no request. Node's own `close` waits a minute or
 * more for one that has not been used yet, and an API server keeps such spares.
 */
export function quietConnections(server: Server): () => void {
  const quiet = new Set<Socket>();
  let ending = false;
  const rest = (socket: Socket): void => {
    if (ending) socket.destroySoon();
    else if (!socket.destroyed) quiet.add(socket);
  };
  server.on('secureConnection', (socket) => rest(socket.once('close', () => quiet.delete(socket))));
  server.on('request', ({ socket }, response) => {
    quiet.delete(socket);
    response.once('finish', () => rest(socket));
  });
  return () => {
    ending = true;
    for (const socket of quiet) socket.destroySoon();
  };
}
