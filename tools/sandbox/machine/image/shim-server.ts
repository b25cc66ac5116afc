import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { explain } from '../../../../lib/process/errors.ts';
import type { MachineRuntime } from '../runtime.ts';

/** A program that the sandbox simulates. It resolves with its output, and a rejection makes the command fail. */
export type Program = (args: string[]) => Promise<string | void>;

const MAX_CALL_LENGTH = 65_536;

/** The other end of `shims/call.sh`. Returns the variables by which that script finds it. */
export async function serveShims(
  machine: MachineRuntime,
  programs: Record<string, Program>,
): Promise<Record<string, string>> {
  // Any local user can reach a loopback port, but not another user's environment.
  const token = randomBytes(16).toString('hex');
  const callers = new Set<Socket>();
  const server = createServer((socket) => {
    callers.add(socket);
    socket.on('close', () => callers.delete(socket)).on('error', () => {});
    readCall(socket, token, (name, args) => {
      (programs[name]?.(args) ?? Promise.reject(new Error('no such program'))).then(
        (output) => socket.end(`0\n${output ?? ''}`),
        (error: unknown) => socket.end(`1 ${explain(error)}\n`),
      );
    });
  });
  await once(server.listen(0, machine.address), 'listening');
  const { port } = server.address() as AddressInfo;
  machine.onStop(() => {
    server.close();
    for (const socket of callers) socket.destroy();
  });
  return { QUORATE_SHIM_PORT: String(port), QUORATE_SHIM_TOKEN: token };
}

/** A call is the token, the number of arguments, the program and its arguments, each ended by a NUL. */
function readCall(socket: Socket, token: string, onCall: (name: string, args: string[]) => void): void {
  let received = '';
  socket.setEncoding('utf8').on('data', (chunk: string) => {
    received += chunk;
    const [given, count, name, ...args] = received.split('\0').slice(0, -1);
    if ((given !== undefined && given !== token) || received.length > MAX_CALL_LENGTH) {
      socket.destroy();
    } else if (name !== undefined && args.length === Number(count)) {
      socket.removeAllListeners('data');
      onCall(name, args);
    }
  });
}
