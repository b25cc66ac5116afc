import { STABLE_PORTS } from '../../../lib/etcd/member-list.ts';
import { RULES_FILE } from '../../../tools/sandbox/machine/network/programs.ts';
import { ON_REAL_MACHINES } from '../objects/versions.ts';
import { runIn } from './real.ts';

/** The client URLs to which the output of `iptables -t nat -S` leads the stable ports, each once. */
export function membersInRules(rules) {
  const stable = [...rules.matchAll(/--dport (\d+) -j DNAT --to-destination (\S+)/g)].filter(([, port]) =>
    STABLE_PORTS.includes(Number(port)),
  );
  return [...new Set(stable.map(([, , member]) => `https://${member}`))].sort();
}

/** The members that a control-plane machine's API server gets when it dials now. It has none without a forwarder. */
export async function forwardedMembers(cluster, machine) {
  return membersInRules(
    ON_REAL_MACHINES ? await runIn(cluster, machine, 'iptables -w -t nat -S') : cluster.fileOn(machine, RULES_FILE),
  );
}
