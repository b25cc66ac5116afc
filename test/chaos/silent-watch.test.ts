import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'vitest';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { follow } from '../../lib/kube/follow.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { useSandbox } from '../support/sandbox/e2e.ts';

const { sandbox, test } = useSandbox();

test('a watch whose connection goes silent is replaced, and misses nothing', async ({ apply, onTestFinished }) => {
  const cluster = await apply('silent');
  const config = loadKubeConfig(layout(sandbox.dir).kubeconfig);
  const { hostname: host, port } = new URL(config.getCurrentCluster().server);
  const sockets = [];
  const proxy = createServer((client) => {
    const upstream = connect({ host, port: Number(port) });
    for (const socket of [client, upstream]) sockets.push(socket.on('error', () => {}));
    client.pipe(upstream).pipe(client);
  });
  await once(proxy.listen(0, host), 'listening');
  config.clusters = config.clusters.map((entry) => ({ ...entry, server: `https://${host}:${proxy.address().port}` }));

  const seen = new Set();
  const errors = [];
  const onChange = ({ metadata }) => seen.add(metadata.name);
  const follower = { onList: (all) => all.forEach(onChange), onChange, onDelete() {}, onError: (e) => errors.push(e) };
  const stop = new AbortController();
  void follow(new KubeClient(config), CONFIG_MAPS, { namespace: 'silent' }, follower, stop.signal);
  onTestFinished(() => {
    stop.abort();
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  const arrives = async (name) => {
    await cluster.kube.create(CONFIG_MAPS, { metadata: { name, namespace: 'silent' } });
    await cluster.until(`${name} is seen`, () => seen.has(name));
  };

  await arrives('listed');
  await arrives('watched');
  // Nothing is passed on from here, not even the end of a connection.
  for (const socket of sockets) socket.unpipe().pause();
  await arrives('afterwards');
  expect(errors).not.toEqual([]);
});
