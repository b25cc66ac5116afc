import { gzipSync } from 'node:zlib';
import * as model from '../../../tools/model/etcd.ts';

/** A simulated member's `/metrics`. */

let common = { plain: Buffer.alloc(0), gzip: Buffer.alloc(0) };

/** Every member then serves these too, so that its answer has a real one's size. */
export function useRealMetrics(text) {
  const plain = Buffer.from(text.replace(/^etcd_server_id\b.*\n/m, ''));
  common = { plain, gzip: gzipSync(plain) };
}

export function serveMetrics(member, stream, headers) {
  if (!member) return stream.close();
  const lines = model
    .connectedPeers(member)
    .flatMap((peer) => [
      `etcd_network_active_peers{Local="${member.self.id}",Remote="${peer}"} 1`,
      `etcd_network_peer_received_bytes_total{From="${peer}"} ${Date.now()}`,
    ]);
  const own = Buffer.from([`etcd_server_id{server_id="${member.self.id}"} 1`, ...lines, ''].join('\n'));
  const gzip = headers['accept-encoding']?.includes('gzip');
  stream.respond({ ':status': 200, ...(gzip && { 'content-encoding': 'gzip' }) });
  // Two gzip streams in a row are a valid one.
  stream.end(Buffer.concat(gzip ? [common.gzip, gzipSync(own)] : [common.plain, own]));
}
