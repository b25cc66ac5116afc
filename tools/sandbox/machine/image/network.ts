import { renameSync } from 'node:fs';
import { STABLE_ENDPOINTS, STABLE_PORTS } from '../../../../lib/etcd/member-list.ts';
import type { Program } from './shim-server.ts';
import type { MachineRuntime } from '../runtime.ts';
import type { Connection, Loopback } from '../network/loopback.ts';

/** curl's options that lead each stable port to the host's port for it. `shims/curl.sh` reads them. */
export const PORTS_FILE = '/run/sandbox/ports';
/** The machine's NAT rules, as `iptables -t nat -S` prints them, for people and tests. */
export const RULES_FILE = '/run/sandbox/nat-rules';

/** Stand-ins for the programs with which a script sets DNAT rules, and closes the connections that followed old ones. */
export function networkPrograms(machine: MachineRuntime): Record<string, Program> {
  const { loopback } = machine;
  const { iptables } = loopback;
  const changing =
    (run: (args: string[]) => string | void): Program =>
    async (args) => {
      const output = run(args);
      machine.options.onDropping?.((port) => iptables.dropsIncoming(port));
      replace(machine, RULES_FILE, iptables.run(['-t', 'nat', '-S']));
      if (!machine.has(PORTS_FILE) && STABLE_PORTS.some((port) => iptables.destinationOf(port))) await listen(machine);
      return output;
    };
  return {
    iptables: changing((args) => iptables.run(args)),
    'iptables-restore': changing((args) => iptables.restore(args.at(-1) ?? '')),
    ss: (args) => Promise.try(() => ss(loopback, args)),
  };
}

/** Returns a command line in which each stable endpoint has the host's port for it. */
export async function onHostPorts(machine: MachineRuntime, args: string[]): Promise<string[]> {
  if (!args.some((arg) => STABLE_ENDPOINTS.some((url) => arg.includes(url)))) return args;
  const ports = await listen(machine);
  const move = (port: string): string => String(ports.get(Number(port)) ?? port);
  return args.map((arg) => arg.replace(/(?<=https:\/\/127\.0\.0\.1:)\d+/g, move));
}

async function listen(machine: MachineRuntime): Promise<Map<number, number>> {
  const ports = await machine.loopback.ports();
  const lines = [...ports].map(([own, hosts]) => `connect-to = 127.0.0.1:${own}:127.0.0.1:${hosts}\n`);
  replace(machine, PORTS_FILE, lines.join(''));
  return ports;
}

/** Another process may read the file at any moment. */
function replace(machine: MachineRuntime, path: string, content: string): void {
  renameSync(machine.write(`${path}.new`, content), machine.path(path));
}

/**
 * Lists the connections that DNAT rules have led elsewhere, as `ss -HOtn` would, and closes them with `--kill`. Of a
 * filter it reads the alternatives between `or`, and in each `sport = :N` and `dport = :N`.
 */
function ss(loopback: Loopback, args: string[]): string {
  const alternatives = args.join(' ').split(' or ');
  const allows = (terms: string, name: string, port: number): boolean =>
    Number(new RegExp(`${name} = :(\\d+)`).exec(terms)?.[1] ?? port) === port;
  const chosen = [...loopback.connections].filter(({ port, sourcePort }) =>
    alternatives.some((terms) => allows(terms, 'dport', port) && allows(terms, 'sport', sourcePort)),
  );
  if (args.includes('--kill') || args.includes('-K')) for (const connection of chosen) loopback.kill(connection);
  return chosen.map(describe).join('');
}

function describe({ port, sourcePort }: Connection): string {
  return `ESTAB 0 0 127.0.0.1:${sourcePort} 127.0.0.1:${port}\n`;
}
