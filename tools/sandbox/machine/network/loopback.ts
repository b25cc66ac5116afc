import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { STABLE_PORTS } from '../../../../lib/etcd/member-list.ts';
import { Iptables, type Destination } from './iptables.ts';

/** A connection to a port of 127.0.0.1 that a DNAT rule has sent elsewhere. */
export interface Connection {
  /** The port that was dialed. */
  port: number;
  /** Stands for the client's own port, and tells the machine's connections apart. */
  sourcePort: number;
  socket: Socket;
}

const HOST = '127.0.0.1';
const FIRST_SOURCE_PORT = 32_768;
const CONNECT_TIMEOUT_MS = 5000;

/**
 * Does what the kernel does with a machine's DNAT rules: a connection goes where the rules say when it opens, and stays
 * there. All machines share the host's 127.0.0.1, so each has other ports of it in place of the stable ports. The
 * address stays, because etcd's certificates are verified for it.
 */
export class Loopback {
  readonly iptables = new Iptables();
  readonly connections = new Set<Connection>();
  readonly #servers: Server[] = [];
  #ports: Promise<Map<number, number>> | undefined;
  #opened = 0;

  /** The host's port for each of the machine's stable ports. The first call starts to listen on them. */
  ports(): Promise<Map<number, number>> {
    const listen = async (port: number): Promise<[number, number]> => {
      const server = createServer({ noDelay: true }, (client) => this.#accept(client, port));
      this.#servers.push(server);
      await once(server.listen(0, HOST), 'listening');
      return [port, (server.address() as AddressInfo).port];
    };
    return (this.#ports ??= Promise.all(STABLE_PORTS.map(listen)).then((pairs) => new Map(pairs)));
  }

  /** Connects to where the rules lead a port, if they lead it anywhere. */
  open(port: number): Connection | undefined {
    const destination = this.iptables.destinationOf(port);
    // A sandbox talks to nothing but loopback, whatever a rule says.
    if (!destination?.host.startsWith('127.')) return undefined;
    const socket = dial(destination);
    const connection: Connection = {
      port,
      sourcePort: FIRST_SOURCE_PORT + this.#opened++,
      socket,
    };
    this.connections.add(connection);
    socket.on('close', () => this.connections.delete(connection));
    return connection;
  }

  kill(connection: Connection): void {
    this.connections.delete(connection);
    connection.socket.destroy(new Error('the connection was aborted'));
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const connection of this.connections) this.kill(connection);
  }

  #accept(client: Socket, port: number): void {
    const connection = this.open(port);
    client.on('error', () => {});
    if (!connection) return void client.resetAndDestroy();
    const { socket } = connection;
    client.on('close', () => socket.destroy());
    socket.on('error', () => client.destroy());
    client.pipe(socket).pipe(client);
  }
}

export function dial({ host, port }: Destination): Socket {
  const socket = connect({ host, port, noDelay: true, timeout: CONNECT_TIMEOUT_MS });
  return socket.on('timeout', () => socket.destroy(new Error('timed out'))).on('connect', () => socket.setTimeout(0));
}
