import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { STABLE_PORTS } from '../../../lib/etcd/member-list.ts';
import { RULES_FILE } from '../../../tools/sandbox/machine/image/network.ts';
import { ON_REAL_MACHINES } from '../objects/versions.ts';
import { runIn } from './real.ts';

const SAMPLE_MS = 700;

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

/** Stops a machine's forwarder, whose rules stay as they are. Returns a function that lets it go on. */
export async function stopForwarder(cluster, machine) {
  const signal = async (name) => {
    if (ON_REAL_MACHINES) await runIn(cluster, machine, `systemctl kill --signal=${name} etcd-forwarder`);
    else process.kill(-cluster.process('etcd-forwarder', machine).pid, name);
  };
  await signal('SIGSTOP');
  return async () => {
    // The machine may have been replaced in the meantime.
    if (cluster.process('kube-apiserver', machine)) await signal('SIGCONT');
  };
}

/**
 * Runs `change`, and checks invariants 4 and 5 meanwhile: the stable ports of a running API server lead only to voters.
 * A dead member may be removed while it is in use, so `change` adds the URL of any that it breaks to the set it is given.
 */
export async function forwardingToVoters(cluster, change) {
  const broken = new Set();
  const found = new Map();
  let samples = 0;
  let stopped = false;
  const uses = async () => {
    const of = async ({ machine }) => (await forwardedMembers(cluster, machine)).map((member) => ({ machine, member }));
    const all = await Promise.all(cluster.processes('kube-apiserver').map(of));
    return new Map(all.flat().map((use) => [`${use.machine} ${use.member}`, use]));
  };
  const sample = async () => {
    // A use that is seen both before and after the member list has been read coincided with that list.
    const before = await uses();
    if (before.size === 0) return;
    const voters = (await cluster.members()).flatMap(({ learner, clientUrls }) => (learner ? [] : clientUrls));
    for (const [key, use] of await uses()) if (before.has(key) && !voters.includes(use.member)) found.set(key, use);
    samples += 1;
  };
  const watching = (async () => {
    // A sample fails while etcd has no leader, or as a machine goes.
    for (; !stopped; await sleep(SAMPLE_MS)) await sample().catch(() => {});
  })();
  try {
    await change(broken);
  } finally {
    stopped = true;
    await watching;
  }
  expect(samples).toBeGreaterThan(0);
  expect([...found.values()].filter(({ member }) => !broken.has(member))).toEqual([]);
}

/**
 * A new cluster on a private network waits out its silent first member, and boots an API server, before it does all that
 * another cluster does. So this stage has a time limit of its own.
 */
export function firstMemberReached(cluster) {
  return cluster.until(
    'Quorate has reached the first member',
    async () => (await cluster.get('etcd')).status?.clusterID,
  );
}
