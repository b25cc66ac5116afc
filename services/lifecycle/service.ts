import { setTimeout as sleep } from 'node:timers/promises';
import { createLogger, type Logger, type LogLevel } from '../../lib/process/log.ts';
import { serviceRegistry, type Registry } from '../../lib/process/metrics.ts';
import { startMetricsServer } from './metrics-server.ts';

/** A service that has started. */
export interface Service {
  /** Where it listens, if it does. */
  url?: string;
  close(): Promise<void>;
}

/** The settings that every service has. */
export interface CommonOptions {
  logLevel: LogLevel;
  metricsHost: string;
  metricsPort?: number;
}

// Together with the webhook's 5 s preStop delay, this fits in a Pod's default grace period of 30 s.
const SHUTDOWN_MS = 20_000;

/** Runs a service until SIGTERM or SIGINT, then ends the process. A second signal ends it at once. */
export async function runService(
  name: string,
  { logLevel, metricsHost: host, metricsPort: port }: CommonOptions,
  start: (log: Logger, registry: Registry) => Promise<Service>,
): Promise<void> {
  const log = createLogger(name, logLevel);
  const signalled = nextSignal();
  const registry = serviceRegistry(name);
  let ready = false;
  const metricsUrl = port === undefined ? undefined : await startMetricsServer({ host, port }, registry, () => ready);
  // A service that is still waiting for Redis or the API server has nothing to finish.
  const service = await Promise.race([start(log, registry), signalled.then(() => undefined)]);
  ready = service !== undefined;
  if (service) log.info({ url: service.url, metricsUrl }, 'ready');
  log.info({ signal: await signalled }, 'stopping');
  ready = false;
  const finished = await Promise.race([
    Promise.resolve(service?.close()).then(() => true),
    sleep(SHUTDOWN_MS, false, { ref: false }),
    nextSignal().then(() => false),
  ]);
  if (finished) log.info('stopped');
  else log.warn('stopped with work unfinished');
  process.exitCode = finished ? 0 : 1;
  // The last log lines get a moment to be written, but a connection that is still open must not keep the process alive.
  setTimeout(() => process.exit(), 200).unref();
}

function nextSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
}
