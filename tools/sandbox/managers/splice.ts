import { connect, type Socket } from 'node:net';

const CONNECT_DEADLINE_MS = 5000;

/** Carries an accepted connection on to `host`, in this process's network namespace. By default the port stays. */
export function splice(client: Socket, host: string, port = client.localPort): void {
  if (port === undefined) return void client.destroy();
  const upstream = connect({ host, port, noDelay: true, timeout: CONNECT_DEADLINE_MS });
  const drop = (): void => {
    client.destroy();
    upstream.destroy();
  };
  client.setNoDelay().on('error', drop).on('close', drop);
  upstream.on('error', drop).on('timeout', drop);
  upstream.once('connect', () => client.pipe(upstream.setTimeout(0)).pipe(client));
}
