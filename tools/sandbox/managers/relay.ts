import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readlinkSync } from 'node:fs';
import { createServer, Socket } from 'node:net';
import { join } from 'node:path';
import { guestNetwork } from '../guest/network.ts';
import { layout } from '../layout.ts';
import { API_PORT } from '../provider/local-cluster.ts';
import type { SandboxContext } from '../management/context.ts';
import { networkOf, PORTS } from '../network.ts';
import { Service } from '../management/service.ts';
import type { InNamespace } from './network-namespace.ts';
import { splice } from './splice.ts';

interface RelayOptions {
  /** The name of the log file. */
  name: string;
  inboundPorts: number[];
  /** In addition to those of the API servers. */
  outboundPorts?: number[];
  /** Connections to these addresses get no answer. */
  unreachable?: ReadonlySet<string>;
}

/**
 * Relays connections into a network namespace, and out of it to the sandbox's addresses. A socket stays in the namespace
 * where it was made, so each side accepts connections and hands them to the other.
 */
export async function startRelay(
  context: SandboxContext,
  inNamespace: InNamespace,
  { name, inboundPorts, outboundPorts = [], unreachable }: RelayOptions,
): Promise<void> {
  const { network, settings } = context;
  const reachable = [
    network,
    ...(settings.machinesIn === undefined ? [] : networkOf(layout(settings.machinesIn))),
    ...(settings.guests ? [guestNetwork()] : []),
  ];
  let inside: ChildProcess | undefined;
  const onStart = (child: ChildProcess): void => {
    inside = child.on('message', (_, socket) => {
      if (!(socket instanceof Socket)) return;
      const destination = socket.localAddress ?? '';
      if (unreachable?.has(destination)) socket.on('error', () => {}).resume();
      else if (reachable.some((each) => each.has(destination))) splice(socket, destination);
      else socket.destroy();
    });
  };
  const handIn = (socket: Socket): void => {
    if (inside?.connected) inside.send('in', socket, (error) => error && socket.destroy());
    else socket.destroy();
  };
  const program = join(import.meta.dirname, 'relay-main.ts');
  const args = [
    program,
    readlinkSync('/proc/self/ns/net'),
    ...[PORTS.apiServer, API_PORT, ...outboundPorts].map(String),
  ];
  const relay = new Service(context, { role: 'relay', name, ...inNamespace(process.execPath, args), onStart });
  const servers = inboundPorts.map((port) => createServer({ pauseOnConnect: true }, handIn).listen(port, network.host));
  await Promise.all([...servers.map((server) => once(server, 'listening')), relay.untilLogged('relaying')]);
}
