import { once } from 'node:events';
import { createServer } from 'node:net';
import { explain } from '../../../lib/process/errors.ts';
import { REGISTRY } from '../guest/network.ts';
import type { SandboxContext } from '../management/context.ts';
import { Service } from '../management/service.ts';
import { splice } from '../managers/splice.ts';
import { PORTS } from '../network.ts';
import { prepareMinio } from './minio.ts';
import { storageSecrets } from './secrets.ts';

const PROBE_DEADLINE_MS = 5000;

/** Listens where both Quorate and the machines can connect, and returns that URL. MinIO starts at the first connection. */
export async function serveStorage(context: SandboxContext): Promise<string> {
  const { paths, settings, network, log } = context;
  const keys = storageSecrets(paths);
  const address = `${network.host}:${PORTS.minio}`;
  const isReady = (): Promise<boolean> =>
    fetch(`http://${address}/minio/health/cluster`, {
      method: 'HEAD',
      signal: AbortSignal.timeout(PROBE_DEADLINE_MS),
    }).then(
      ({ ok }) => ok,
      () => false,
    );
  const start = async (): Promise<void> => {
    const spec = { role: 'minio', command: settings.minio, ...prepareMinio(paths.storage, address, keys) };
    await new Service(context, spec).until(isReady);
  };

  let started: Promise<void> | undefined;
  const server = createServer({ pauseOnConnect: true }, (client) => {
    client.on('error', () => client.destroy());
    started ??= start().catch((error: unknown) => log.error({ error: explain(error) }, 'the storage did not start'));
    void started.then(() => splice(client, network.host, PORTS.minio));
  });
  // Real machines get an address that stays reachable when they are cut off from the management cluster.
  const host = settings.guests ? REGISTRY.host : network.host;
  await once(server.listen(PORTS.storage, host), 'listening');
  return `http://${host}:${PORTS.storage}`;
}
