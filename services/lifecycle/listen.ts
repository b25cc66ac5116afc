import { isIPv6, type AddressInfo, type Server } from 'node:net';
import { explain, UserError } from '../../lib/process/errors.ts';

export interface Address {
  host: string;
  port: number;
}

/** A Fastify instance has this shape. */
interface Listener {
  server: Server;
  listen(address: Address): Promise<unknown>;
}

/** Gives the `host:port` that was bound. An error names `flags` as the way to choose another address. */
export async function listen(app: Listener, { host, port }: Address, flags = '--host or --port'): Promise<string> {
  const name = isIPv6(host) ? `[${host}]` : host;
  try {
    await app.listen({ host, port });
  } catch (error) {
    throw new UserError(`Can't listen on ${name}:${port} (${explain(error)}). Choose another ${flags}.`);
  }
  return `${name}:${(app.server.address() as AddressInfo).port}`;
}
