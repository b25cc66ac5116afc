import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { useSandbox } from '../support/sandbox/e2e.ts';
import { TO } from '../support/objects/versions.ts';
import { checkUnderLoad } from './checks.ts';

const { sandbox, test } = useSandbox();
const WORKER = join(import.meta.dirname, 'crashing-worker.ts');

test(
  'an upgrade ends although the worker is killed after each side effect',
  { timeout: 20 * 60_000 },
  async ({ create }) => {
    const cluster = await create('crashing', { etcd: {} });
    const journal = join(sandbox.dir, 'effects');
    writeFileSync(journal, '');
    const workers = sandbox.pids('worker');

    await checkUnderLoad(sandbox, cluster, async () => {
      for (const pid of workers) process.kill(pid, 'SIGSTOP');
      await cluster.upgrade(TO);
      while ((await cluster.waits()).length > 0) {
        const worker = fork(WORKER, [layout(sandbox.dir).kubeconfig, journal, 'loop', 'crashing/crashing'], {
          execArgv: [],
          env: { NODE_COMPILE_CACHE: join(sandbox.dir, 'compiled') },
        });
        const exit = once(worker, 'exit');
        await cluster
          .until(
            'the worker dies',
            async () => worker.signalCode || worker.exitCode || (await cluster.waits()).length === 0,
          )
          .finally(() => worker.kill('SIGKILL'));
        expect((await exit)[1]).toBe('SIGKILL');
      }
      for (const pid of workers) process.kill(pid, 'SIGCONT');
    });

    const effects = readFileSync(journal, 'utf8').trim().split('\n');
    const count = (start) => effects.filter((effect) => effect.startsWith(start)).length;
    const kinds = ['addLearner', 'promote', 'moveLeader', 'remove', 'create Machine', 'delete Machine'];
    expect(kinds.map(count)).toEqual([1, 1, 1, 1, 2, 2]);
    expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([2, 2]);
    console.log(`The worker was killed ${effects.length} times.`);
  },
);
