import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { observe } from '../../functions/observe/observe.ts';
import { modelPorts } from '../../functions/simulation/ports.ts';
import { runDefragmentation } from '../../functions/tasks/defragment.ts';
import { httpsUrl, socketAddress } from '../../lib/etcd/endpoints.ts';
import { livePorts } from '../../services/worker/ports.ts';
import { playScript } from '../simulation/history.ts';
import { KEY } from '../simulation/worlds.ts';

vi.mock('../../functions/observe/observe.ts', { spy: true });

// Whether a member's port refuses connections is how a defragmentation tells a dead member from a busy one.
test.for(['127.0.0.1', '::1'])("a worker can knock at a member's endpoint on %s", async (address, { skip }) => {
  const server = createServer().listen(0, address);
  await once(server, 'listening').catch(() => skip('this machine lacks that loopback address'));
  const ports = livePorts(undefined);
  onTestFinished(() => ports.close());
  const { host, port } = socketAddress(httpsUrl(address, server.address().port));
  expect(await ports.knock(host, port)).toBe('open');
  await once(server.close(), 'close');
  expect(await ports.knock(host, port)).toBe('refused');
});

test("a defragmentation that fails knocks at its member's own address and port", async () => {
  const { state } = await playScript('given etcd=3 cp=1\nfragment\nuntil start-defragmentation');
  const model = modelPorts(state);
  const seen = await observe(model, KEY);
  const members = seen.world.membership.members.map((member) => ({ ...member, endpoint: 'https://[fd00::1]:12379' }));
  const world = { ...seen.world, membership: { ...seen.world.membership, members } };
  vi.mocked(observe).mockResolvedValueOnce({ ...seen, world });
  const knock = vi.fn(async () => 'refused' as const);
  const etcd = () => ({ defragment: () => Promise.reject(new Error('the connection broke')) });
  await expect(runDefragmentation({ ...model, etcd, knock }, KEY)).rejects.toThrow('the connection broke');
  expect(knock).toHaveBeenCalledExactlyOnceWith('fd00::1', 12_379);
});
