import { createSecureServer } from 'node:http2';
import { duplexPair } from 'node:stream';
import { createServer } from 'node:tls';
import { createWebSocketStream, WebSocketServer } from 'ws';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { serveChannels } from '../../../tools/sandbox/machine/kubelet/port-forward.ts';
import { serveSpdy } from '../../../tools/sandbox/machine/kubelet/spdy.ts';
import { serveEtcdCall } from './etcd-grpc.ts';
import { serveMetrics } from './etcd-metrics.ts';
import { serveWorkloadApi } from './workload-api.ts';

/** A simulated cluster on the wire: its API over mutual TLS, and through that, port-forwards to its machines. */

const SPDY = 'SPDY/3.1+portforward.k8s.io';
const FORWARD = /\/pods\/(?<component>etcd|kube-apiserver)-(?<node>[^/]+)\/portforward(?:\?ports=(?<port>\d+))?/;
const RESOURCE = /\/v1(?:\/namespaces\/[^/]+)?\/(?<plural>[^/?]+)/;
const tunnels = new WebSocketServer({ noServer: true, clientTracking: false });
tunnels.on('headers', (headers, { isSpdy }) => isSpdy && headers.push(`Sec-WebSocket-Protocol: ${SPDY}`));
const ignore = () => {};

/** Request counts over all clusters. Each port-forward counts as a request to the API. */
export const counts = { workload: 0, etcd: 0, workloadByKind: {} };

function countRequest({ method, url, headers }) {
  const resource = FORWARD.test(url) ? 'pods/portforward' : (RESOURCE.exec(url)?.groups.plural ?? 'discovery');
  const kind = `${headers['user-agent']?.split(/[/ ]/)[0]} ${method.toLowerCase()} ${resource}`;
  counts.workload++;
  counts.workloadByKind[kind] = (counts.workloadByKind[kind] ?? 0) + 1;
}

async function credentials(ca, commonName, host, now) {
  const pair = await issueCertificate(ca, { commonName, usages: ['server'], hosts: [host], days: 365, now });
  return { ...pair, ca: ca.cert };
}

/** A copy's certificates have the original's `issuedAt`, because the record and status say when they expire. */
export async function createEndpoint(cluster, authorities) {
  const api = await credentials(authorities.cluster, 'kube-apiserver', cluster.endpoint.host, authorities.issuedAt);
  const etcd = await credentials(authorities.etcd, 'etcd', 'localhost', authorities.issuedAt);
  const ports = { etcd: etcdPort(cluster, etcd), 'kube-apiserver': createServer(api) };
  const dial = ({ component, node }) => {
    const [near, far] = duplexPair();
    near.on('close', () => far.destroy());
    far.on('close', () => near.destroy());
    const answers = component !== 'etcd' || cluster.connectMember(node, near);
    if (answers) ports[component].emit('connection', Object.assign(far, { node }));
    return near;
  };

  const server = createSecureServer({ ...api, requestCert: true, allowHTTP1: true }, (request, response) => {
    countRequest(request);
    void serveWorkloadApi(cluster.objects, request, response);
  });
  // As long as kube-apiserver keeps an idle connection.
  server.keepAliveTimeout = 90_000;
  return server.on('sessionError', ignore).on('upgrade', (request, socket, head) => {
    countRequest(request);
    const target = FORWARD.exec(request.url)?.groups;
    if (!target || !cluster.runs(target.node)) return socket.on('error', ignore).end('HTTP/1.1 404 Not Found\r\n\r\n');
    // ws refuses this protocol's name, for its slash.
    request.isSpdy = request.headers['sec-websocket-protocol'] === SPDY;
    if (request.isSpdy) delete request.headers['sec-websocket-protocol'];
    tunnels.handleUpgrade(request, socket, head, (tunnel) => {
      if (!request.isSpdy) return serveChannels(tunnel, Number(target.port), dial(target));
      serveSpdy(createWebSocketStream(tunnel).on('error', ignore), Buffer.alloc(0), () => dial(target));
    });
  });
}

/** One gRPC server answers for all the members. */
function etcdPort(cluster, pair) {
  return createSecureServer({ ...pair, requestCert: true })
    .on('sessionError', ignore)
    .on('stream', (stream, headers) => {
      counts.etcd++;
      // Node gives no other way from a TLS socket to the stream that it was made on.
      const { node } = stream.session.socket._handle._parentWrap.stream;
      stream.on('error', ignore);
      if (headers[':path'] === '/metrics') return serveMetrics(cluster.memberOn(node), stream, headers);
      cluster.noteCall(node);
      void serveEtcdCall(() => cluster.memberOn(node), stream, headers);
    });
}
