import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { explain } from '../../lib/process/errors.ts';
import type { Registry } from '../../lib/process/metrics.ts';
import { listen, type Address } from './listen.ts';

/**
 * Serves a service's metrics and probes, and gives its URL. It runs from before the service starts until the process
 * ends, so that the liveness probe doesn't fail during a slow start or a slow stop.
 */
export async function startMetricsServer(
  address: Address,
  registry: Registry,
  isReady: () => boolean,
): Promise<string> {
  const server = createServer({ requestTimeout: 10_000, headersTimeout: 10_000 }, ({ url = '' }, response) => {
    const [path] = url.split('?');
    if (path === '/healthz') reply(response, 200, 'ok');
    else if (path === '/readyz') reply(response, isReady() ? 200 : 503, isReady() ? 'ok' : 'not ready');
    else if (path !== '/metrics') reply(response, 404, 'There are /metrics, /healthz and /readyz.');
    else
      registry.metrics().then(
        (text) => sendMetrics(response, registry, text),
        (error: unknown) => reply(response, 500, explain(error)),
      );
  });
  const app = { server, listen: (at: Address): Promise<unknown> => once(server.listen(at), 'listening') };
  return `http://${await listen(app, address, '--metrics-host or --metrics-port')}`;
}

async function sendMetrics(response: ServerResponse, registry: Registry, text: string): Promise<void> {
  function* pieces(): Iterable<string> {
    yield text;
    for (const source of registry.streamed) yield* source();
  }
  response.writeHead(200, { 'content-type': registry.contentType });
  // After an error the response is cut off, which Prometheus reports as a failed scrape.
  await pipeline(pieces(), response).catch(() => {});
}

function reply(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain' }).end(text);
}
