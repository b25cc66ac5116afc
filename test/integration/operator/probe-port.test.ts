import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { observe } from '../../../functions/observe/observe.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { runDefragmentation } from '../../../functions/features/defragmentation/effects/task.ts';
import { httpsUrl, socketAddress } from '../../../lib/etcd/endpoints.ts';
import { liveClients } from '../../../services/worker/clients.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';

vi.mock('../../../functions/observe/observe.ts', { spy: true });

// Whether a member's port refuses connections is how a defragmentation tells a dead member from a busy one.
test.for(['127.0.0.1', '::1'])("a worker can probe a member's endpoint on %s", async (address, { skip }) => {
  const server = createServer().listen(0, address);
  await once(server, 'listening').catch(() => skip('this machine lacks that loopback address'));
  const clients = liveClients(undefined);
  onTestFinished(() => clients.close());
  const { host, port } = socketAddress(httpsUrl(address, server.address().port));
  expect(await clients.probePort(host, port)).toBe('open');
  await once(server.close(), 'close');
  expect(await clients.probePort(host, port)).toBe('refused');
});

test("a defragmentation that fails knocks at its member's own address and port", async () => {
  const { state } = await playScript('given etcd=3 cp=1\nfragment\nuntil start-defragmentation');
  const model = modelClients(state);
  const seen = await observe(model, KEY);
  const members = seen.world.etcd.members.map((member) => ({ ...member, endpoint: 'https://[fd00::1]:12379' }));
  const world = { ...seen.world, etcd: { ...seen.world.etcd, members } };
  vi.mocked(observe).mockResolvedValueOnce({ ...seen, world });
  const probePort = vi.fn(async () => 'refused' as const);
  const etcd = () => ({ defragment: () => Promise.reject(new Error('the connection broke')) });
  await expect(runDefragmentation({ ...model, etcd, probePort }, KEY)).rejects.toThrow('the connection broke');
  expect(probePort).toHaveBeenCalledExactlyOnceWith('fd00::1', 12_379);
});
