import { gunzipSync } from 'node:zlib';
import type { MemberId } from './api.ts';
import { MAX_ANSWER_BYTES } from './connection.ts';
import type { HttpRequest } from './grpc.ts';

/** etcd's gRPC API does not say which peers a member is connected to. Its metrics, on the same port, do. */

const sample = (metrics: string, name: string, label: string): number =>
  Number(new RegExp(`^${name}\\{.*${label}.*\\} (\\S+)`, 'm').exec(metrics)?.[1] ?? 0);

export const isConnected = (metrics: string, peer: MemberId): boolean =>
  sample(metrics, 'etcd_network_active_peers', `Remote="${peer}"`) > 0;

export const bytesFrom = (metrics: string, peer: MemberId): number =>
  sample(metrics, 'etcd_network_peer_received_bytes_total', `From="${peer}"`);

/** The text is about a tenth as large with gzip. A connection keeps the buffers that a large answer has made it grow. */
export const METRICS_REQUEST: HttpRequest = {
  headers: { ':path': '/metrics', 'accept-encoding': 'gzip' },
  problemIn: ({ ':status': status }) => (Number(status) === 200 ? undefined : `/metrics answers ${String(status)}`),
};

const GZIP_MAGIC = Buffer.of(0x1f, 0x8b);

export function metricsIn(body: Buffer): string {
  const isCompressed = body.subarray(0, 2).equals(GZIP_MAGIC);
  return (isCompressed ? gunzipSync(body, { maxOutputLength: MAX_ANSWER_BYTES }) : body).toString();
}
