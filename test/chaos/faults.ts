import { setTimeout as sleep } from 'node:timers/promises';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { forwardedMembers, stopForwarder } from '../support/sandbox/forwarders.ts';
import { guestOf } from '../support/sandbox/real.ts';
import { ON_REAL_MACHINES } from '../support/objects/versions.ts';

function send(pids, signal) {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch (error) {
      // Its machine may have been destroyed in the meantime.
      if (error.code !== 'ESRCH') throw error;
    }
  }
}

async function freeze(pids, seconds) {
  send(pids, 'SIGSTOP');
  await sleep(seconds * 1000);
  send(pids, 'SIGCONT');
}

const running = (sandbox, cluster, role) =>
  cluster.until(`the ${role} runs`, () => sandbox.pids(role).length > 0 && sandbox.pids(role));
const kill = (role) => async (sandbox, cluster) => send(await running(sandbox, cluster, role), 'SIGKILL');

// Timers and failed steps are jobs too, but no reconcile runs under their locks.
const COUNT_RECONCILES = `
  local count = 0
  for _, lock in ipairs(redis.call('keys', '*:lock')) do
    if redis.call('hget', lock:sub(1, -6), 'name') == 'reconcile' then count = count + 1 end
  end
  return count`;

/** Stops these workers at a moment when a reconcile is running, or when none is. */
function catchWorkers(sandbox, cluster, choose, atWork) {
  return cluster.until(`a worker is ${atWork ? 'at work' : 'idle'}`, () => {
    const pids = choose(sandbox.pids('worker'));
    send(pids, 'SIGSTOP');
    if (pids.length > 0 && Number(sandbox.redis('eval', COUNT_RECONCILES, '0')) > 0 === atWork) return pids;
    return send(pids, 'SIGCONT');
  });
}

export const MANAGEMENT_FAULTS = {
  'workers killed at work': async (sandbox, cluster) =>
    send(await catchWorkers(sandbox, cluster, (all) => all, true), 'SIGKILL'),
  // A lock doesn't name its process, so the others stand aside until the victim has it.
  'a worker frozen past its lock': async (sandbox, cluster) => {
    const others = await catchWorkers(sandbox, cluster, (all) => all.slice(1), false);
    const victim = await catchWorkers(sandbox, cluster, (all) => all.filter((pid) => !others.includes(pid)), true);
    send(others, 'SIGCONT');
    await freeze(victim, 15);
  },
  'Redis flushed': (sandbox, cluster) => cluster.until('Redis is flushed', () => sandbox.redis('flushall') === 'OK'),
  'Redis restarted': kill('redis'),
  'Redis away for a minute': async (sandbox, cluster) => freeze(await running(sandbox, cluster, 'redis'), 60),
  'watcher killed': kill('watcher'),
  'watcher silent': async (sandbox, cluster) => freeze(await running(sandbox, cluster, 'watcher'), 20),
  'webhook killed': kill('webhook'),
  'management API server killed': kill('kube-apiserver'),
};

const LEADER = ({ leader }) => leader;
const FOLLOWER = ({ leader }) => !leader;

/** A fault that strikes the etcd process of the first voter that `choose` takes, and adds its URL to `broken`. */
const atVoter = (choose, strike) => async (_, cluster, broken) => {
  const victim = await cluster.until('a voter is found', async () => {
    const voters = (await cluster.members()).filter(({ learner }) => !learner);
    return cluster.process('etcd', voters.find(choose).name);
  });
  broken?.add(clientUrl(victim.host));
  await strike(victim, cluster);
};

const frozen = (seconds) => (victim) => freeze([victim.pid], seconds);

const cutOff = (from, seconds) => async (victim, cluster) => {
  const guest = guestOf(cluster, victim.machine);
  await guest.partition(from);
  await sleep(seconds * 1000);
  await guest.partition(undefined);
};

// On a real machine, systemd would start a killed etcd again.
const killed = (victim, cluster) =>
  ON_REAL_MACHINES ? guestOf(cluster, victim.machine).cutPower() : send([victim.pid], 'SIGKILL');

const PARTITIONS = {
  'etcd leader cut off from its peers for 25 s': atVoter(LEADER, cutOff('peers', 25)),
  'etcd leader cut off from everything for 6 s': atVoter(LEADER, cutOff('all', 6)),
  'follower cut off from its peers for 25 s': atVoter(FOLLOWER, cutOff('peers', 25)),
  'follower cut off from Quorate for 25 s': atVoter(FOLLOWER, cutOff('quorate', 25)),
};

const FREEZES = {
  'etcd leader frozen for 6 s': atVoter(LEADER, frozen(6)),
  'follower frozen for 25 s': atVoter(FOLLOWER, frozen(25)),
};

/** At most one of these comes in a round, so that a cluster of three keeps its quorum. */
export const MEMBER_FAULTS = {
  'etcd leader killed': atVoter(LEADER, killed),
  ...(ON_REAL_MACHINES ? PARTITIONS : FREEZES),
};

export const FORWARDER_FAULTS = {
  'a forwarder stopped for 20 s': async (_, cluster) => {
    const resume = await cluster.until('a forwarder is stopped', async () => {
      for (const { machine } of cluster.processes('kube-apiserver')) {
        if ((await forwardedMembers(cluster, machine)).length > 0) return stopForwarder(cluster, machine);
      }
      return undefined;
    });
    await sleep(20_000);
    await resume();
  },
};
