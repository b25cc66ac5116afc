import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { explain, UserError } from '../../lib/process/errors.ts';
import type { Registry } from '../../lib/process/metrics.ts';
import type { Address } from './listen.ts';

/**
 * Serves a service's metrics and probes, and gives its URL. It is up while the service still waits for what it needs,
 * and until the process ends, so that neither a slow start nor a slow stop is taken for a hang.
 */
export async function startMonitor(address: Address, registry: Registry, isReady: () => boolean): Promise<string> {
  const server = createServer({ requestTimeout: 10_000, headersTimeout: 10_000 }, ({ url = '' }, response) => {
    const [path] = url.split('?');
    if (path === '/healthz') reply(response, 200, 'ok');
    else if (path === '/readyz') reply(response, isReady() ? 200 : 503, isReady() ? 'ok' : 'not ready');
    else if (path !== '/metrics') reply(response, 404, 'There are /metrics, /healthz and /readyz.');
    else
      registry.metrics().then(
        (text) => reply(response, 200, text, registry.contentType),
        (error: unknown) => reply(response, 500, explain(error)),
      );
  });
  const name = isIPv6(address.host) ? `[${address.host}]` : address.host;
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    const remedy = 'Choose another --metrics-host or --metrics-port.';
    throw new UserError(`Can't listen on ${name}:${address.port} (${explain(error)}). ${remedy}`);
  }
  return `http://${name}:${(server.address() as AddressInfo).port}`;
}

function reply(response: ServerResponse, status: number, text: string, type = 'text/plain'): void {
  response.writeHead(status, { 'content-type': type }).end(text);
}
