import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import type { MemberId } from './api.ts';
import { socketAddress } from './endpoints.ts';
import type { MemberTls } from './member-tls.ts';

/** etcd's gRPC API does not say which peers a member is connected to. Its metrics, on the same port, do. */

const sample = (metrics: string, name: string, label: string): number =>
  Number(new RegExp(`^${name}\\{.*${label}.*\\} (\\S+)`, 'm').exec(metrics)?.[1] ?? 0);

export const isConnected = (metrics: string, peer: MemberId): boolean =>
  sample(metrics, 'etcd_network_active_peers', `Remote="${peer}"`) > 0;

export const bytesFrom = (metrics: string, peer: MemberId): number =>
  sample(metrics, 'etcd_network_peer_received_bytes_total', `From="${peer}"`);

/** Fetches `/metrics`, with the same certificate checks as for gRPC. */
export async function readMetrics(endpoint: string, tls: MemberTls, timeoutMs: number): Promise<string> {
  const signal = AbortSignal.timeout(timeoutMs);
  const plain = connect({ ...socketAddress(endpoint), signal });
  const read = async (): Promise<string> => {
    await once(plain, 'connect');
    // `tls` checks the certificate against the member's own names.
    const { socket } = await tls._createSecureConnector({ scheme: 'dns', path: 'localhost' }, {}).connect(plain);
    const session = connectHttp2(endpoint, { createConnection: () => socket }).on('error', () => {});
    const request = session.request({ ':path': '/metrics' });
    const [[headers], body] = await Promise.all([once(request, 'response'), text(request)]);
    const { ':status': status } = headers as Record<string, unknown>;
    if (status !== 200) throw new Error(`/metrics answers ${String(status)}`);
    return body;
  };
  const deadline = once(signal, 'abort').then(() => Promise.reject(new Error('/metrics does not answer')));
  return Promise.race([read(), deadline]).finally(() => plain.on('error', () => {}).destroy());
}
