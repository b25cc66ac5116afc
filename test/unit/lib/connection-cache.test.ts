import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ConnectionCache } from '../../../lib/cache/connections.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { WorkloadConnections } from '../../../services/worker/workload-connections.ts';

let cache, closed;
const get = (name) => cache.get([name], () => ({ close: () => closed.push(name) }));

beforeEach(() => {
  vi.useFakeTimers();
  cache = new ConnectionCache({ size: 2, idleMs: 3900, maxAgeMs: 9900 });
  closed = [];
});
afterEach(() => vi.useRealTimers().restoreAllMocks());

test('the least recently used connection is closed when there are too many', () => {
  const [a] = [get('a'), get('b'), get('a'), get('c')];
  expect(closed).toEqual(['b']);
  expect(get('a')).toBe(a);
});

test('an idle connection is closed, and so is a busy one when it is old', () => {
  vi.spyOn(Math, 'random').mockReturnValue(0);
  get('idle');
  const closings = Array.from({ length: 10 }, () => {
    get('busy');
    vi.advanceTimersByTime(1000);
    return closed.length;
  });
  expect(closings).toEqual([0, 0, 0, 1, 1, 1, 1, 1, 1, 2]);
  expect(closed).toEqual(['idle', 'busy']);
});

test('connections that were opened together end at different ages, in the second half of the longest', () => {
  cache = new ConnectionCache({ size: 3, idleMs: 20_000, maxAgeMs: 10_000 });
  const random = vi.spyOn(Math, 'random');
  for (const draw of [0.999, 0.5, 0.1]) {
    random.mockReturnValue(draw);
    get(String(draw));
  }
  const closings = [5000, 100, 2500, 2000].map((ms) => (vi.advanceTimersByTime(ms), closed.length));
  expect(closings).toEqual([0, 1, 2, 3]);
});

test("a workload's connections are kept when an API server joins, and reopened when one leaves", async () => {
  const ca = await createCa('test');
  const parts = { clusterName: 'a', server: 'https://127.0.0.1:1', caCert: ca.cert, userName: 'a', client: ca };
  const workload = new WorkloadConnections(renderKubeConfig(parts));
  const through = async (...servers) => [
    workload.setServers(servers).member('etcd-a', ca),
    (await workload.api.config.authorize()).dispatcher,
  ];
  const [first, joined, left] = [await through('a'), await through('a', 'b'), await through('a')];
  expect(first.map((connection, index) => connection === joined[index])).toEqual([true, true]);
  expect(first.map((connection, index) => connection === left[index])).toEqual([false, false]);
});
