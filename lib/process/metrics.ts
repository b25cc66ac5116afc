import { collectDefaultMetrics, Gauge, Registry as BaseRegistry } from 'prom-client';
import { VERSION } from './version.ts';

export class Registry extends BaseRegistry {
  /** Metrics with too many series to hold as one text. Each source gives its lines in pieces, after all the others. */
  readonly streamed: (() => Iterable<string>)[] = [];
}

export type Sample = [labels: Record<string, string>, value: number];

export const SECONDS_BUCKETS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

/** A registry with the metrics that every service has: its version, and Node's default metrics. */
export function serviceRegistry(component: string): Registry {
  const registry = new Registry();
  const help = 'Always 1, for each running process.';
  addGauge(registry, { name: 'quorate_build_info', help, labelNames: ['component', 'version'] }, () => [
    [{ component, version: VERSION }, 1],
  ]);
  collectDefaultMetrics({ register: registry });
  return registry;
}

/** Adds a gauge that is recomputed at each scrape, so that a series disappears with the object that it describes. */
export function addGauge(
  registry: Registry,
  description: { name: string; help: string; labelNames?: string[] },
  read: () => Sample[] | Promise<Sample[]>,
): void {
  const gauge: Gauge = new Gauge({
    ...description,
    registers: [registry],
    async collect() {
      const samples = await read();
      gauge.reset();
      for (const [labels, value] of samples) gauge.set(labels, value);
    },
  });
}
