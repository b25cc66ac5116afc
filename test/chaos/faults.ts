import { setTimeout as sleep } from 'node:timers/promises';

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

const running = (rig, cluster, role) =>
  cluster.until(`the ${role} runs`, () => rig.pids(role).length > 0 && rig.pids(role));
const kill = (role) => async (rig, cluster) => send(await running(rig, cluster, role), 'SIGKILL');

// Timers and failed steps are jobs too, but no pass runs under their locks.
const COUNT_PASSES = `
  local count = 0
  for _, lock in ipairs(redis.call('keys', '*:lock')) do
    if redis.call('hget', lock:sub(1, -6), 'name') == 'reconcile' then count = count + 1 end
  end
  return count`;

/** Stops these workers at a moment when a pass is running, or when none is. */
function catchWorkers(rig, cluster, choose, atWork) {
  return cluster.until(`a worker is ${atWork ? 'at work' : 'idle'}`, () => {
    const pids = choose(rig.pids('worker'));
    send(pids, 'SIGSTOP');
    if (pids.length > 0 && Number(rig.redis('eval', COUNT_PASSES, '0')) > 0 === atWork) return pids;
    return send(pids, 'SIGCONT');
  });
}

export const MANAGEMENT_FAULTS = {
  'workers killed at work': async (rig, cluster) =>
    send(await catchWorkers(rig, cluster, (all) => all, true), 'SIGKILL'),
  // A lock doesn't name its process, so the others stand aside until the victim has it.
  'a worker frozen past its lock': async (rig, cluster) => {
    const others = await catchWorkers(rig, cluster, (all) => all.slice(1), false);
    const victim = await catchWorkers(rig, cluster, (all) => all.filter((pid) => !others.includes(pid)), true);
    send(others, 'SIGCONT');
    await freeze(victim, 15);
  },
  'Redis flushed': (rig, cluster) => cluster.until('Redis is flushed', () => rig.redis('flushall') === 'OK'),
  'Redis restarted': kill('redis'),
  'Redis away for a minute': async (rig, cluster) => freeze(await running(rig, cluster, 'redis'), 60),
  'watcher killed': kill('watcher'),
  'watcher silent': async (rig, cluster) => freeze(await running(rig, cluster, 'watcher'), 20),
  'webhook killed': kill('webhook'),
  'management API server killed': kill('kube-apiserver'),
};

async function memberProcess(cluster, choose) {
  const { pid } = await cluster.until('a voter is found', async () => {
    const voters = (await cluster.members()).filter(({ learner }) => !learner);
    return cluster.process('etcd', voters.find(choose).name);
  });
  return [pid];
}

/** At most one of these comes in a round, so that a cluster of three keeps its quorum. */
export const MEMBER_FAULTS = {
  'etcd leader killed': async (_, cluster) => send(await memberProcess(cluster, ({ leader }) => leader), 'SIGKILL'),
  'etcd leader cut off for 6 s': async (_, cluster) => freeze(await memberProcess(cluster, ({ leader }) => leader), 6),
  'follower cut off for 25 s': async (_, cluster) => freeze(await memberProcess(cluster, ({ leader }) => !leader), 25),
};
