import { join } from 'node:path';
import type { Supervision } from './context.ts';
import type { PairFiles } from './credentials.ts';
import { flags } from './management.ts';
import { PORTS } from './network.ts';
import { Service } from './service.ts';

export interface OperatorAccess {
  kubeconfig: string;
  redisUrl: string;
  webhook: PairFiles;
}

const CLI = join(import.meta.dirname, '..', '..', 'cli', 'main.ts');

/** Runs Quorate's services, each as `quorate <role>`, and resolves when all are ready. */
export async function startOperator(
  context: Supervision,
  { kubeconfig, redisUrl, webhook }: OperatorAccess,
  installed: Promise<unknown>,
): Promise<void> {
  const { host } = context.network;
  const { workers, probeSeconds } = context.settings;
  const start = (role: string, options: Record<string, string | number>, name = role): Promise<void> => {
    const env = { QUORATE_REDIS_URL: redisUrl };
    const spec = { role, name, command: process.execPath, args: [CLI, role, ...flags(options)], env };
    return new Service(context, spec).untilLogged('"msg":"ready"');
  };
  await Promise.all([
    start('webhook', { kubeconfig, host, port: PORTS.webhook, 'tls-cert': webhook.cert, 'tls-key': webhook.key }),
    start('dashboard', { host, port: PORTS.dashboard }),
    ...Array.from({ length: workers }, (_, index) =>
      start('worker', { kubeconfig, 'probe-seconds': probeSeconds }, `worker-${index + 1}`),
    ),
    // Any sooner, and it would be backing off from kinds that don't exist yet.
    installed.then(() => start('watcher', { kubeconfig })),
  ]);
}
