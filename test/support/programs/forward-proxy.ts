import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Listens on loopback until the test ends. */
export async function listen(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return server.address().port;
}

/** A proxy that wants `login`, notes where it is asked to connect, and always connects to `port` on loopback. */
export async function startForwardProxy(scheme, { port, login, tls }) {
  const asked = [];
  const relay = (socket, target) => {
    asked.push(target);
    const upstream = connect(port, '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('close', () => upstream.destroy())
      .pipe(upstream)
      .pipe(socket);
  };
  const onConnect = ({ url, headers }, socket) => {
    if (headers['proxy-authorization'] !== `Basic ${btoa(login)}`) return socket.end('HTTP/1.1 407 No\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    return relay(socket, url);
  };
  const onSocks = async (socket) => {
    const exchange = async (...reply) => {
      socket.write(Buffer.of(...reply));
      return (await once(socket, 'data'))[0];
    };
    await once(socket, 'data');
    const given = await exchange(5, 2);
    const userEnd = 2 + given[1];
    if (`${given.subarray(2, userEnd)}:${given.subarray(userEnd + 1)}` !== login) return socket.end(Buffer.of(1, 1));
    const request = await exchange(1, 0);
    const host = request[3] === 1 ? request.subarray(4, -2).join('.') : request.subarray(5, -2);
    socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    return relay(socket, `${host}:${request.readUInt16BE(request.length - 2)}`);
  };
  const server = {
    http: () => createHttpServer().on('connect', onConnect),
    https: () => createHttpsServer(tls).on('connect', onConnect),
    socks5: () => createServer((socket) => void onSocks(socket).catch(() => socket.destroy())),
  }[scheme]();
  return { asked, address: `127.0.0.1:${await listen(server)}` };
}
