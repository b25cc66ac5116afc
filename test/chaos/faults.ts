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

/** Stops the workers at a moment when one of them holds the cluster's job. */
function catchWorkersAtWork(rig, cluster) {
  return cluster.until('a worker is at work', () => {
    const pids = rig.pids('worker');
    send(pids, 'SIGSTOP');
    if (Number(rig.redis('eval', "return #redis.call('keys', '*:lock')", '0')) > 0) return pids;
    return send(pids, 'SIGCONT');
  });
}

export const MANAGEMENT_FAULTS = {
  'workers killed at work': async (rig, cluster) => send(await catchWorkersAtWork(rig, cluster), 'SIGKILL'),
  // There is no telling which of the two holds the job, so each has a turn.
  'each worker frozen past its lock': async (rig, cluster) => {
    for (const turn of [0, 1]) {
      const pids = await catchWorkersAtWork(rig, cluster);
      send(pids.toSpliced(turn, 1), 'SIGCONT');
      await freeze(pids.slice(turn, turn + 1), 12);
    }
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
