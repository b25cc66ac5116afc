import { expect, onTestFinished, test, vi } from 'vitest';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { CONFIG_MAPS, resource } from '../../../lib/kube/resources.ts';
import { WatchCache } from '../../../lib/kube/watch-cache.ts';
import { startListingServer } from '../../support/programs/listing-server.ts';

const object = (name, colour, uid = name) => ({
  kind: 'ConfigMap',
  metadata: { namespace: 'default', name, uid },
  data: { colour },
});

function colours(options = {}) {
  const batches = [];
  const cache = new WatchCache({
    resource: CONFIG_MAPS,
    transform: ({ metadata, data }) => `${data.colour} ${metadata.name}`,
    index: (value) => value.split(' ')[0],
    onChange: (changes) => batches.push(changes),
    ...options,
  });
  return { cache, batches };
}

async function start(cache) {
  const api = await startListingServer();
  const stop = new AbortController();
  onTestFinished(() => (stop.abort(), api.close()));
  const log = { info: vi.fn(), warn: vi.fn() };
  return { api, log, synced: cache.start(new KubeClient(loadKubeConfig(api.kubeconfig)), stop.signal, { log }) };
}

const soon = (check) => vi.waitFor(check, { timeout: 20_000 });

test('a list reports all that it changed at once, and the index follows', () => {
  const { cache, batches } = colours();
  cache.onList([object('a', 'red'), object('b', 'red'), object('c', 'red')]);
  cache.onList([object('a', 'red'), object('b', 'blue'), object('d', 'blue')]);
  expect(batches[1]).toEqual([{ before: 'red c' }, { before: 'red b', after: 'blue b' }, { after: 'blue d' }]);
  expect([cache.list('red'), cache.list('blue')]).toEqual([['red a'], ['blue b', 'blue d']]);
});

test('the deletion of an earlier object leaves a new one of the same name', () => {
  const { cache } = colours();
  cache.onChange(object('a', 'red', 'new'));
  cache.onDelete(object('a', 'red', 'old'));
  expect(cache.get({ namespace: 'default', name: 'a' })).toBe('red a');
  cache.onDelete(object('a', 'red', 'new'));
  expect([cache.list(), cache.list('red')]).toEqual([[], []]);
});

test('a failing watch is reported, keeps its objects, and catches up when it recovers', async () => {
  const { cache } = colours();
  const { api, log, synced } = await start(cache);
  await synced;
  api.put(object('a', 'red'));
  await soon(() => expect(cache.list()).toEqual(['red a']));
  api.refuse('forbidden');
  await soon(() => expect(cache.failure?.error).toBe('forbidden'));
  api.remove(object('a', 'red'));
  expect(cache.list()).toEqual(['red a']);
  api.refuse();
  await soon(() => expect([cache.failure, cache.list()]).toEqual([undefined, []]));
  expect(log.info.mock.calls).toEqual([[{ kind: 'ConfigMap' }, 'watching again']]);
});

test.each([
  [true, { synced: true, failure: undefined }],
  [false, { synced: false, failure: { error: expect.stringContaining('Install its CRD') } }],
])('a missing CRD is a failure unless the kind is optional (%s)', async (optional, state) => {
  const { cache } = colours({ resource: resource('example.test/v1', 'KubeadmControlPlane'), optional });
  await start(cache);
  await soon(() => expect(cache).toMatchObject(state));
});
