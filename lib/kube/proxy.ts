import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { SocksClient } from 'socks';
import { buildConnector, Client } from 'undici';
import { explain } from '../process/errors.ts';
import { hostOf } from './proxy-settings.ts';

// Shorter than the deadline of a request to a workload cluster, so that the error names the proxy.
const TIMEOUT_MS = 2500;

/** A proxy gave no connection, which says nothing about the server behind it. */
export class ProxyError extends Error {
  override readonly name = 'ProxyError';
}

/** Opens a TCP connection to `server` through `proxy`. As in client-go, an https proxy gets the server's TLS settings. */
export async function connectThrough(proxy: URL, server: URL, secureContext?: SecureContext): Promise<Socket> {
  try {
    const socket = await (proxy.protocol.startsWith('socks')
      ? socksConnect(proxy, server)
      : httpConnect(proxy, server, secureContext));
    // The TLS socket on top of this one reports its errors.
    return socket.on('error', () => {}).setNoDelay(true);
  } catch (error) {
    // The error is not kept as the cause, because one from SOCKS holds the password.
    throw new ProxyError(`the proxy ${proxy.protocol}//${proxy.host} gave no connection: ${explain(error)}`);
  }
}

async function socksConnect(proxy: URL, server: URL): Promise<Socket> {
  const [userId, password] = loginOf(proxy);
  const { socket } = await SocksClient.createConnection({
    command: 'connect',
    proxy: { type: 5, host: hostOf(proxy), port: Number(proxy.port || 1080), userId, password },
    destination: { host: hostOf(server), port: Number(server.port || 443) },
    timeout: TIMEOUT_MS,
  });
  return socket;
}

async function httpConnect(proxy: URL, server: URL, secureContext?: SecureContext): Promise<Socket> {
  const host = `${server.hostname}:${server.port || 443}`;
  const login = proxy.username && {
    'proxy-authorization': `Basic ${Buffer.from(loginOf(proxy).join(':')).toString('base64')}`,
  };
  const dial = buildConnector({ secureContext, timeout: TIMEOUT_MS, allowH2: false });
  // undici would expect the proxy's certificate to have the name in the Host header, which is the server's.
  const client = new Client(proxy.origin, {
    connect: (target, done) => dial({ ...target, servername: undefined }, done),
  });
  const timer = setTimeout(() => void client.destroy(new Error('it did not answer')), TIMEOUT_MS);
  try {
    const { statusCode, socket } = await client.connect({ path: host, headers: { host, ...login } });
    if (statusCode === 200) return socket as Socket;
    socket.on('error', () => {}).destroy();
    throw new Error(`it answered ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trim());
  } finally {
    clearTimeout(timer);
    void client.destroy();
  }
}

const loginOf = ({ username, password }: URL): string[] => [username, password].map(decodeURIComponent);
