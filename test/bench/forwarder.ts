import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { acknowledgementMessage, memberListMessage } from '../../lib/etcd/member-list.ts';
import { roleName } from '../../lib/etcd/messages.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { createForwarderNetwork } from '../support/programs/forwarder-network.ts';
import { checkGoal, note } from './report.ts';

const MOVES = 20;

/** Of the process and its ended children. Linux counts it in hundredths of a second. */
function cpuSeconds(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 17);
  return ticks.reduce((sum, count) => sum + Number(count), 0) / 100;
}

export async function benchForwarder() {
  const [version, directory] = Object.entries((await ensurePrograms()).etcd).at(-1);
  const network = await createForwarderNetwork(directory);
  try {
    const members = await network.startEtcd(3);
    const [first] = members;
    const listOf = (number, voters) => ({
      number,
      clusterId: first.clusterId,
      voters: voters.map(({ url }) => url),
      routes: {},
    });
    const machine = await network.addMachine(listOf(1, members));
    await machine.install();
    machine.joinAsNode();
    const service = machine.serve();
    const client = (mode) => {
      const script = `${import.meta.dirname}/forwarder-client.ts`;
      const started = machine.start([process.execPath, script, mode, machine.root, first.url]);
      return { ...started, result: once(started.child, 'close').then(() => JSON.parse(started.output)) };
    };

    const began = performance.now();
    const times = await client('latency').result;
    const cores = cpuSeconds(service.child.pid) / ((performance.now() - began) / 1000);
    note`etcd ${version}, ${times.direct.length} writes each way. The forwarder used ${100 * cores}% of a core.`;
    for (const [name, share] of Object.entries({ median: 0.5, p99: 0.99 })) {
      const [direct, stable, again] = [times.direct, times.stable, times.again].map((all) => all[all.length * share]);
      note`The ${name} is ${stable} ms through a stable endpoint, and ${direct} ms and ${again} ms on two direct connections.`;
      checkGoal(`Stable to the first direct one, at the ${name}`, stable / direct, { atMost: 1.1 });
    }

    const writer = client('writer');
    const waits = [];
    for (let move = 1; move <= MOVES; move++) {
      await sleep(1000);
      const list = listOf(1 + move, [members[move % members.length]]);
      const acknowledgement = roleName(acknowledgementMessage(machine.node, list));
      const sent = performance.now();
      await first.call(first.url, 'auth/role/add', { name: roleName(memberListMessage(list)) });
      while (!(await first.call(first.url, 'auth/role/list')).roles.includes(acknowledgement)) {
        if (performance.now() - sent > 60_000) throw new Error(`The forwarder does not acknowledge: ${service.output}`);
        await sleep(200);
      }
      waits.push((performance.now() - sent) / 1000);
    }
    writer.child.stdin.end();
    const { writes, failed, slowestMs } = await writer.result;
    note`${MOVES} lists that move the ports to another member were acknowledged within ${Math.max(...waits)} s each.`;
    note`Meanwhile, ${failed} of ${writes} writes failed, and the slowest took ${slowestMs} ms.`;
  } finally {
    await network.close();
  }
}
