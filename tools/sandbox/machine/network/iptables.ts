/**
 * A machine's iptables. It stores any rule, but only two kinds have an effect: DNAT rules for the machine's own
 * connections, and rules in `mangle` that drop the packets for its API server.
 */

export interface Destination {
  host: string;
  port: number;
}

/** Each chain's rules, by `<table> <chain>`. A rule is its words. */
type Chains = Map<string, string[][]>;

const BUILT_IN = ['PREROUTING', 'INPUT', 'FORWARD', 'OUTPUT', 'POSTROUTING'];
const VERB = /^-[ACDFINSX]$/;

const optionIn = (words: string[], name: string): string | undefined =>
  words.includes(name) ? words[words.indexOf(name) + 1] : undefined;

export class Iptables {
  #chains: Chains = new Map();

  /** The `iptables` command. Returns its output. */
  run(args: string[]): string {
    return change(this.#chains, optionIn(args, '-t') ?? 'filter', args);
  }

  /** `iptables-restore --noflush`. If one line fails, nothing changes. */
  restore(input: string): void {
    const chains = structuredClone(this.#chains);
    let table = 'filter';
    for (const line of input.split('\n')) {
      const words = line.match(/"[^"]*"|\S+/g) ?? [];
      const [first = ''] = words;
      if (first.startsWith('*')) table = first.slice(1);
      else if (first.startsWith('-')) change(chains, table, words);
      else if (first.startsWith(':') && !BUILT_IN.includes(first.slice(1)))
        chains.set(`${table} ${first.slice(1)}`, []);
    }
    this.#chains = chains;
  }

  /** Whether a rule of the table `mangle` drops the packets that arrive for this port. */
  dropsIncoming(port: number, chain = 'INPUT'): boolean {
    return (this.#chains.get(`mangle ${chain}`) ?? []).some((rule) => {
      const target = optionIn(rule, '-j') ?? '';
      return target === 'DROP' ? Number(optionIn(rule, '--dport')) === port : this.dropsIncoming(port, target);
    });
  }

  /** Where a new connection from this machine to a port of 127.0.0.1 goes, if a rule sends it elsewhere. */
  destinationOf(port: number, chain = 'OUTPUT'): Destination | undefined {
    for (const rule of this.#chains.get(`nat ${chain}`) ?? []) {
      const [first = 0, last = first] = (optionIn(rule, '--dport') ?? '0:65535').split(':').map(Number);
      if (port < first || port > last) continue;
      const [host, to = port] = optionIn(rule, '--to-destination')?.split(':') ?? [];
      const found = host ? { host, port: Number(to) } : this.destinationOf(port, optionIn(rule, '-j') ?? '');
      if (found) return found;
    }
    return undefined;
  }
}

function change(chains: Chains, table: string, args: string[]): string {
  const at = args.findIndex((word) => VERB.test(word));
  const [verb, chain, ...rule] = at < 0 ? [] : args.slice(at);
  if (verb === '-S') return list(chains, table);
  // A user's own commands may use more of iptables than this knows.
  if (chain === undefined) return '';
  const key = `${table} ${chain}`;
  if (BUILT_IN.includes(chain) && !chains.has(key)) chains.set(key, []);
  const rules = chains.get(key);
  if (verb === '-N') {
    if (rules) throw new Error('Chain already exists.');
    chains.set(key, []);
    return '';
  }
  if (!rules) throw new Error('No chain/target/match by that name.');
  const index = rules.findIndex((each) => each.join(' ') === rule.join(' '));
  if ((verb === '-C' || verb === '-D') && index < 0)
    throw new Error('Bad rule (does a matching rule exist in that chain?).');
  if (verb === '-A') rules.push(rule);
  if (verb === '-I') rules.unshift(/^\d+$/.test(rule[0] ?? '') ? rule.slice(1) : rule);
  if (verb === '-D') rules.splice(index, 1);
  if (verb === '-F') rules.length = 0;
  if (verb === '-X') chains.delete(key);
  return '';
}

function list(chains: Chains, table: string): string {
  return [...chains]
    .filter(([key]) => key.startsWith(`${table} `))
    .flatMap(([key, rules]) => rules.map((rule) => `-A ${key.slice(table.length + 1)} ${rule.join(' ')}\n`))
    .join('');
}
