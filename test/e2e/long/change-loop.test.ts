import { expect, onTestFinished, test } from 'vitest';
import { formatKey } from '../../../lib/api/cluster-key.ts';
import { createLogger } from '../../../lib/process/log.ts';
import { connectRedis } from '../../../lib/queue/redis.ts';
import { startChangeLoop } from '../../../services/worker/change-loop.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { changeEtcd } from '../../../tools/model/etcd.ts';
import { changeProvider } from '../../../tools/model/state.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { recordIn } from '../../../tools/simulator/cluster/record.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { eventually, startRedis } from '../../support/programs/backing-services.ts';

const log = createLogger('test', 'silent');

test('the jobs of the log outlast an outage of the storage, a flush of Redis and their worker', async () => {
  const [{ state }, server] = await Promise.all([playScript('given etcd=1 cp=1 backups'), startRedis()]);
  const redis = await connectRedis(server.url, 'wait', log);
  onTestFinished(() => {
    redis.disconnect();
    return server.stop();
  });
  const asked = [];
  const model = modelClients(state);
  const etcd = (...route) => {
    const member = model.etcd(...route);
    const latestRevision = () => member.latestRevision().then((answer) => (asked.push(answer.revision), answer));
    return { ...member, latestRevision };
  };
  const start = () => startChangeLoop({ redisUrl: server.url }, { ...model, etcd, now: Date.now }, log);
  const write = async (revision) => {
    changeEtcd(state, state.etcds[0], { revision });
    await eventually(() => expect(asked).toContain(revision));
  };

  changeProvider(state, { storageDown: true });
  const first = await start();
  await first.queue.ensure(formatKey(KEY));
  await eventually(async () => expect((await first.changeProgress(KEY)).error).toContain('does not answer'));
  changeProvider(state, { storageDown: false });
  await eventually(async () => expect((await first.changeProgress(KEY)).copied).toMatchObject({ revision: 1 }));

  // A worker that stops stores what it has read, and leaves a job for the next.
  await write(5);
  await first.close();
  const second = await start();
  onTestFinished(() => second.close());
  expect(await second.changeProgress(KEY)).toEqual({
    since: expect.any(Number),
    copied: expect.objectContaining({ revision: 5 }),
  });
  await write(6);

  await redis.flushall();
  await second.queue.ensure(formatKey(KEY));
  await eventually(async () => expect((await second.changeProgress(KEY)).copied.revision).toBeGreaterThanOrEqual(5));
  expect(recordIn(state).changeLog).toHaveLength(1);
});
