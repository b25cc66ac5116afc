import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { KubeClient } from '../../../lib/kube/client.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { WatchCache } from '../../../lib/kube/watch-cache.ts';
import { eventually, startKubernetes } from '../../support/programs/backing-services.ts';

const namespace = 'default';
const NAMES = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
let k8s;

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const create = (name, labels = {}) =>
  k8s.kube.create(CONFIG_MAPS, { metadata: { namespace, name, labels }, data: { name } });

beforeAll(async () => {
  // Without the watch cache, a token expires as soon as etcd is compacted.
  k8s = await startKubernetes(['--watch-cache=false']);
  for (const [index, name] of NAMES.entries()) await create(name, { even: `${index % 2 === 0}` });
});
afterEach(() => k8s.kube.delete(CONFIG_MAPS, { namespace, name: 'late' }));
afterAll(() => k8s?.remove());

/** A client with pages of three. `before` runs ahead of each request for a further page. */
function paging(before = async (_count) => {}) {
  const kube = new KubeClient(k8s.kube.config, { pageSize: 3 });
  const call = kube.call.bind(kube);
  const pages = [];
  let count = 0;
  vi.spyOn(kube, 'call').mockImplementation(async (method, path, options) => {
    if (options.query.continue) await before(++count);
    const page = await call(method, path, options);
    pages.push(namesOf(page.items).join(''));
    return page;
  });
  return { kube, pages };
}

async function compact() {
  const { header } = JSON.parse(await k8s.etcdctl(['put', 'unrelated', '1', '--write-out=json']));
  await k8s.etcdctl(['compact', `${header.revision}`]);
}

test.each([
  [{}, ['abc', 'def', 'g']],
  [{ metadataOnly: true }, ['abc', 'def', 'g']],
  [{ labelSelector: 'even=true' }, ['ace', 'g']],
])('a list of %j is read in pages', async (selection, expected) => {
  const { kube, pages } = paging();
  expect(namesOf(await kube.list(CONFIG_MAPS, { namespace, ...selection })).join('')).toBe(expected.join(''));
  expect(pages).toEqual(expected);
});

test('a watch gets what was written between two pages, and only the list is trimmed', async () => {
  const { kube, pages } = paging(async (count) => count === 1 && (await create('late')));
  const cache = new WatchCache({
    resource: CONFIG_MAPS,
    trim: (object) => ({ ...object, data: undefined }),
    transform: ({ data }) => data?.name ?? 'trimmed',
  });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  await cache.start(kube, stop.signal, { namespace });
  await eventually(() => expect(cache.list()).toEqual([...NAMES.map(() => 'trimmed'), 'late']));
  expect(pages).toEqual(['abc', 'def', 'g']);
});

test('a list whose token has expired starts again, and has each object once', async () => {
  const { kube, pages } = paging(async (count) => count === 2 && (await create('late').then(compact)));
  expect(namesOf(await kube.list(CONFIG_MAPS, { namespace }))).toEqual([...NAMES, 'late']);
  expect(pages).toEqual(['abc', 'def', 'abc', 'def', 'glate']);
});

test('a list that expires three times fails', async () => {
  const { kube, pages } = paging(compact);
  await expect(kube.list(CONFIG_MAPS, { namespace })).rejects.toMatchObject({ status: 410, reason: 'Expired' });
  expect(pages).toEqual(['abc', 'abc', 'abc']);
});
