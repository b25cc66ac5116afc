import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { httpsUrl, socketAddress } from '../../lib/etcd/endpoints.ts';
import { livePorts } from '../../services/worker/ports.ts';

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
