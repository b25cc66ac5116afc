import { expect, onTestFinished, test, vi } from 'vitest';
import { liveClients } from '../../../services/worker/clients.ts';

function setUp() {
  const clients = liveClients(undefined);
  onTestFinished(() => clients.close());
  // A client connects only when it is first called.
  const memberOf = (n) => clients.connectionsOf(`default/c${n}`).etcd(`https://127.0.0.1:${n + 1}`, { cert: 'CA' });
  return { clients, memberOf };
}

test("forgetting a cluster closes its connections, and no other's", () => {
  const { clients, memberOf } = setUp();
  const [lost, kept] = [memberOf(0), memberOf(1)];
  const closes = [lost, kept].map((member) => vi.spyOn(member, 'close'));
  clients.forget('default/c0');
  expect(closes.map(({ mock }) => mock.calls.length)).toEqual([1, 0]);
  expect(memberOf(0)).not.toBe(lost);
  expect(memberOf(1)).toBe(kept);
});

test('in a round of too many clusters, the first 512 keep their connections', () => {
  const { memberOf } = setUp();
  const round = () => Array.from({ length: 1000 }, (_, n) => memberOf(n));
  const first = round();
  expect(round().filter((member, n) => member === first[n])).toHaveLength(512);
});
