import { once } from 'node:events';
import { readlinkSync } from 'node:fs';
import { createServer, Socket } from 'node:net';
import { splice } from './splice.ts';

/**
 * The relay's end in a network namespace. Its arguments are the supervisor's namespace and the outbound
 * ports.
 */

const [outside, ...ports] = process.argv.slice(2);
if (!outside || !process.send || readlinkSync('/proc/self/ns/net') === outside) {
  throw new Error('The relay runs only in a network namespace of its own.');
}

process.on('disconnect', () => process.exit());
process.on('message', (_, socket) => {
  if (socket instanceof Socket) splice(socket, '127.0.0.1');
});
const servers = ports.map((port) =>
  // These bind every address because load balancers come and go. Nothing outside this namespace can reach them.
  createServer({ pauseOnConnect: true }, (socket) => process.send?.('out', socket)).listen(Number(port), '0.0.0.0'),
);
await Promise.all(servers.map((server) => once(server, 'listening')));
console.log('relaying');
