import { STABLE_PORTS } from '../../../lib/etcd/member-list.ts';
import { explain } from '../../../lib/process/errors.ts';
import { runIn } from './real.ts';

/** The addresses to which the stable ports of a real control-plane machine lead. */
export async function forwardedAddresses(cluster, machine) {
  const rules = await runIn(cluster, machine, 'iptables-save -t nat');
  return [...rules.matchAll(/--dport (\d+) .*--to-destination ([\d.]+):/g)].flatMap(([, port, address]) =>
    STABLE_PORTS.includes(Number(port)) ? address : [],
  );
}

/** Quorate's status and last steps, and the log and rules of each forwarder, to explain a failed test. */
export async function describeForwarders(cluster) {
  const script = `journalctl --no-pager --lines=40 --unit='*forwarder*'; iptables-save -t nat | grep -E -- '--dport 2[34]..'`;
  const ofMachine = async (name) => `${name}:\n${await runIn(cluster, name, script).catch(explain)}`;
  return [
    JSON.stringify((await cluster.get('etcd')).status),
    ...(await cluster.waits()),
    ...(await cluster.steps()).slice(-40),
    ...(await Promise.all((await cluster.names('controlPlane')).map(ofMachine))),
  ].join('\n');
}
