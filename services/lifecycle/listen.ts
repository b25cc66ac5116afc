import { isIPv6, type AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { explain, UserError } from '../../lib/process/errors.ts';

export interface Address {
  host: string;
  port: number;
}

/** Gives the `host:port` that was bound. */
export async function listen(app: FastifyInstance, { host, port }: Address): Promise<string> {
  const name = isIPv6(host) ? `[${host}]` : host;
  try {
    await app.listen({ host, port });
  } catch (error) {
    throw new UserError(`Can't listen on ${name}:${port} (${explain(error)}). Choose another --host or --port.`);
  }
  return `${name}:${(app.server.address() as AddressInfo).port}`;
}
