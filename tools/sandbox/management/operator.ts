import { join } from 'node:path';
import type { Layout } from '../layout.ts';
import type { SandboxContext } from './context.ts';
import type { PairFiles } from './credentials.ts';
import { flags } from './components.ts';
import { PORTS } from '../network.ts';
import { Service } from './service.ts';

export interface OperatorAccess {
  redisUrl: string;
  webhook: PairFiles;
}

/** The namespace that deploy/manifests uses. */
export const NAMESPACE = 'quorate-system';
export const API_CLIENTS = ['webhook', 'watcher', 'worker', 'dashboard'] as const;

const CLI = join(import.meta.dirname, '..', '..', '..', 'services', 'cli', 'main.ts');
/** The same flags as in deploy/Dockerfile and bin/quorate. */
export const NODE_FLAGS = ['--max-semi-space-size=16', '--heap-growing-percent=50'];

export function serviceKubeconfig(paths: Layout, role: (typeof API_CLIENTS)[number]): string {
  return join(paths.pki, `${role}.kubeconfig`);
}

/** Runs Quorate's services, each as `quorate <role>`, and resolves when all are ready. */
export async function startOperator(
  context: SandboxContext,
  { redisUrl, webhook }: OperatorAccess,
  installed: Promise<unknown>,
): Promise<void> {
  const { paths, network, settings } = context;
  const { host } = network;
  const start = (role: string, slot: number, own: Record<string, string | number>, name = role): Promise<void> => {
    const args = [
      ...NODE_FLAGS,
      CLI,
      role,
      ...flags({ ...own, 'metrics-host': host, 'metrics-port': PORTS.metrics + slot }),
    ];
    const spec = { role, name, command: process.execPath, args, env: { QUORATE_REDIS_URL: redisUrl } };
    return new Service(context, spec).untilLogged('"msg":"ready"');
  };
  const serving = { host, port: PORTS.webhook, 'tls-cert': webhook.cert, 'tls-key': webhook.key };
  const working = { kubeconfig: serviceKubeconfig(paths, 'worker'), 'probe-seconds': settings.probeSeconds };
  // Like a Pod, it keeps its name when it restarts, and so need not wait for its own Lease to expire.
  const leading = { lease: `${NAMESPACE}/quorate-watcher`, 'lease-identity': 'watcher' };
  await Promise.all([
    start('webhook', 0, { kubeconfig: serviceKubeconfig(paths, 'webhook'), ...serving }),
    start('dashboard', 2, {
      kubeconfig: serviceKubeconfig(paths, 'dashboard'),
      host,
      port: PORTS.dashboard,
      'anonymous-role': 'admin',
    }),
    ...Array.from({ length: settings.workers }, (_, index) =>
      start('worker', 3 + index, working, `worker-${index + 1}`),
    ),
    // The watcher waits for the CRDs, or it would back off from watching kinds that don't exist yet.
    installed.then(() => start('watcher', 1, { kubeconfig: serviceKubeconfig(paths, 'watcher'), ...leading })),
  ]);
}
