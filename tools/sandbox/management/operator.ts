import { join } from 'node:path';
import type { Layout } from '../layout.ts';
import type { SandboxContext } from './context.ts';
import type { PairFiles } from './credentials.ts';
import { flags } from './components.ts';
import { PORTS } from '../network.ts';
import { Service, type ServiceSpec } from './service.ts';

export interface OperatorAccess {
  redisUrl: string;
  webhook: PairFiles;
}

/** The namespace that deploy/manifests uses. */
export const NAMESPACE = 'quorate-system';
export const API_CLIENTS = ['webhook', 'watcher', 'worker', 'dashboard'] as const;
export const READY = '"msg":"ready"';

const CLI = join(import.meta.dirname, '..', '..', '..', 'services', 'cli', 'main.ts');
/** The same flags as in deploy/Dockerfile and bin/quorate. */
export const NODE_FLAGS = ['--max-semi-space-size=16', '--heap-growing-percent=50'];

export function serviceKubeconfig(paths: Layout, role: (typeof API_CLIENTS)[number]): string {
  return join(paths.pki, `${role}.kubeconfig`);
}

/** Runs `quorate <role>` with these flags. `slot` is its place among the ports for metrics. */
export function operatorService(
  { paths, network }: SandboxContext,
  redisUrl: string,
  role: (typeof API_CLIENTS)[number],
  slot: number,
  own: Record<string, string | number>,
): ServiceSpec {
  const metrics = { 'metrics-host': network.host, 'metrics-port': PORTS.metrics + slot };
  const args = [...NODE_FLAGS, CLI, role, ...flags({ kubeconfig: serviceKubeconfig(paths, role), ...metrics, ...own })];
  return { role, command: process.execPath, args, env: { QUORATE_REDIS_URL: redisUrl } };
}

/** Runs Quorate's services other than the workers, and resolves when all are ready. */
export async function startOperator(
  context: SandboxContext,
  { redisUrl, webhook }: OperatorAccess,
  installed: Promise<unknown>,
): Promise<void> {
  const { host } = context.network;
  const start = (
    role: (typeof API_CLIENTS)[number],
    slot: number,
    own: Record<string, string | number>,
  ): Promise<void> => {
    const spec = operatorService(context, redisUrl, role, slot, own);
    return new Service(context, spec).untilLogged(READY);
  };
  // Like a Pod, it keeps its name when it restarts, and so need not wait for its own Lease to expire.
  const leading = { lease: `${NAMESPACE}/quorate-watcher`, 'lease-identity': 'watcher' };
  await Promise.all([
    start('webhook', 0, { host, port: PORTS.webhook, 'tls-cert': webhook.cert, 'tls-key': webhook.key }),
    start('dashboard', 2, { host, port: PORTS.dashboard, 'anonymous-role': 'admin' }),
    // The watcher waits for the CRDs, or it would back off from watching kinds that don't exist yet.
    installed.then(() => start('watcher', 1, leading)),
  ]);
}
