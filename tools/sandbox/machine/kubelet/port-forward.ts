import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { addAbortSignal, type Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { WebSocketServer, type WebSocket } from 'ws';
import type { MachineRuntime } from '../runtime.ts';
import { dial } from '../network/loopback.ts';
import { issue } from '../node/pki.ts';
import type { Plan } from '../node/plan.ts';
import { serveSpdy } from './spdy.ts';
import { podName, type StaticPod } from './static-pod.ts';

const PROTOCOL = 'v4.channel.k8s.io';
const SPDY_ACCEPTED = [
  'HTTP/1.1 101 Switching Protocols',
  'Connection: Upgrade',
  'Upgrade: SPDY/3.1',
  'X-Stream-Protocol-Version: portforward.k8s.io',
  '\r\n',
].join('\r\n');
const DATA_CHANNEL = 0;
const ERROR_CHANNEL = 1;

/** Serves the kubelet's end of a port-forward, to the API server alone. Returns the port that it listens on. */
export async function servePortForward(machine: MachineRuntime, plan: Plan, pods: StaticPod[]): Promise<number> {
  const pair = await issue(machine, 'ca', 'kubelet', {
    commonName: plan.nodeName,
    usages: ['server'],
    hosts: [plan.nodeName, machine.address],
  });
  const paths = pods.map((pod) => `/portForward/kube-system/${podName(pod, plan.nodeName).name}`);
  const tunnels = new WebSocketServer({ noServer: true, handleProtocols: (asked) => asked.has(PROTOCOL) && PROTOCOL });
  const server = createServer({ ...pair, ca: plan.admin.caCert, requestCert: true }, (_, response) => {
    response.writeHead(404).end('A sandbox machine serves nothing but port-forward.\n');
  });
  server.on('upgrade', (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    socket.on('error', () => {});
    const url = URL.parse(request.url ?? '', 'https://kubelet');
    const spdy = request.headers.upgrade?.toUpperCase() === 'SPDY/3.1';
    const pod = pods[paths.indexOf(url?.pathname ?? '')];
    const port = Number(spdy ? pod?.running?.port : url?.searchParams.getAll('port').join());
    const caller = (request.socket as TLSSocket).getPeerCertificate().subject?.CN;
    if (caller !== 'kube-apiserver-kubelet-client') return refuse(socket, '403 Forbidden');
    if (!pod) return refuse(socket, '404 Not Found');
    if (!Number.isInteger(port) || port < 1 || port > 65_535) return refuse(socket, '400 Bad Request');
    // A kubelet dials localhost, where the machine's DNAT rules apply.
    const open = (): Socket => machine.loopback.open(port)?.socket ?? dial({ host: machine.address, port });
    if (!spdy) return tunnels.handleUpgrade(request, socket, head, (tunnel) => serveChannels(tunnel, port, open()));
    addAbortSignal(machine.signal, socket).write(SPDY_ACCEPTED);
    serveSpdy(socket, head, open);
  });

  // Any free port will do, because the Node reports it. 10250 may belong to a real kubelet on this host.
  await once(server.listen(0, machine.address), 'listening');
  const { port } = server.address() as AddressInfo;
  machine.onStop(() => {
    server.close().closeAllConnections();
    for (const tunnel of tunnels.clients) tunnel.terminate();
  });
  return port;
}

function refuse(socket: Duplex, status: string): void {
  socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`);
}

/** Each message begins with its channel, and each channel with the number of the port. */
export function serveChannels(tunnel: WebSocket, port: number, target: Duplex): void {
  const send = (channel: number, data: Buffer, sent?: () => void): void =>
    tunnel.send(Buffer.concat([Buffer.of(channel), data]), sent);
  for (const channel of [DATA_CHANNEL, ERROR_CHANNEL]) send(channel, Buffer.of(port & 0xff, port >> 8));

  target.on('data', (data: Buffer) => {
    target.pause();
    send(DATA_CHANNEL, data, () => target.resume());
  });
  target.on('error', (error) => send(ERROR_CHANNEL, Buffer.from(`error forwarding port ${port}: ${error.message}`)));
  target.on('close', () => tunnel.close());
  tunnel.on('message', (message: Buffer) => {
    if (message[0] === DATA_CHANNEL) target.write(message.subarray(1));
  });
  tunnel.on('error', () => tunnel.terminate());
  tunnel.on('close', () => target.destroy());
}
