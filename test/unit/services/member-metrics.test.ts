import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { HISTOGRAMS, parsePerformance } from '../../../lib/etcd/performance.ts';
import { renderMembers } from '../../../services/worker/member-metrics.ts';
import { MemberReadings } from '../../../services/worker/member-readings.ts';

const MINUTE = 60_000;
const PEERS = HISTOGRAMS.peerRoundTrip;

const textOf = (id, ...lines) => ['# HELP', `etcd_server_id{server_id="${id}"} 1`, ...lines, ''].join('\n');
const changes = (count) => `etcd_server_leader_changes_seen_total ${count}`;
const roundTrips = (peer, count) => [
  ...PEERS.bounds.map((le, index) => `${PEERS.source}_bucket{To="${peer}",le="${le}"} ${count + index}`),
  `${PEERS.source}_sum{To="${peer}"} 0.25`,
  `${PEERS.source}_count{To="${peer}"} ${count + 6}`,
];
const member = (id, name = `etcd-${id}`) => ({
  id,
  name,
  etcd: { metrics: vi.fn(async () => textOf(id, changes(1))) },
});

function startWorker(probeMs = 10_000) {
  let now = 0;
  const [readings, log] = [new MemberReadings(probeMs, () => now), { info: vi.fn() }];
  return {
    readings,
    log,
    pass: (ms) => (now += ms),
    probeAfter: (ms, key = 'a/b') => {
      now += ms;
      return readings.readIfDue(key, log);
    },
    series: () =>
      [...renderMembers(readings.list())]
        .join('')
        .split('\n')
        .filter((line) => line.startsWith('quorate_')),
  };
}
const labels = (id) => `namespace="a",cluster="b",member="${id}",member_name="etcd-${id}"`;
const up = (id, value) => `quorate_etcd_member_metrics_up{${labels(id)}} ${value}`;
const seen = (id, value) => `quorate_etcd_member_leader_changes_total{${labels(id)}} ${value}`;

test.for<[string, string[], object]>([
  ['a large number', [changes('1.2e+07')], { leaderChanges: 12_000_000 }],
  ['a longer name', ['etcd_server_is_leader_soon 1', 'etcd_server_is_leader 0'], { isLeader: 0 }],
  ['what is no number', [changes('NaN'), 'etcd_server_is_leader yes'], {}],
  ['a histogram with other buckets', roundTrips('2', 1).slice(1), {}],
  [
    'two peers',
    [...roundTrips('2', 10), ...roundTrips('3', 100)],
    { peerRoundTrip: { counts: [110, 112, 114, 116, 118, 120, 122], sum: 0.5 } },
  ],
])('the text may have %s', ([, lines, expected]) => {
  expect(parsePerformance(textOf('1', ...lines), '1')).toEqual(expected);
});

test("another member's text is refused, and a line that is cut short is left out", () => {
  expect(() => parsePerformance(textOf('1f'), '1')).toThrow('/metrics is not that of the member 1');
  expect(parsePerformance(textOf('1', changes(1234)).slice(0, -3), '1')).toEqual({});
});

test('what is kept does not hold on to the text', () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const heap = () => (collect(), process.memoryUsage().heapUsed);
  const before = heap();
  const kept = Array.from({ length: 200 }, (_, index) =>
    parsePerformance(textOf('1', '#'.repeat(200_000), ...roundTrips('2', index)), '1'),
  );
  expect(heap() - before).toBeLessThan(10e6);
  expect(kept.at(-1).peerRoundTrip.counts[0]).toBe(199);
});

test.for([
  [10_000, 10],
  [1000, 100],
  [25_000, 10],
  [120_000, 5],
])('with a probe every %i ms, a member is read %i times in ten minutes', async ([probeMs, reads]) => {
  const [{ readings, probeAfter }, one] = [startWorker(probeMs), member('1')];
  for (let time = 0; time < 10 * MINUTE; time += probeMs) {
    readings.follow('a/b', [one]);
    await probeAfter(probeMs);
  }
  expect(one.etcd.metrics).toHaveBeenCalledTimes(reads);
});

test('clusters that come at once are read at different times', async () => {
  const { readings, pass, probeAfter, series } = startWorker();
  const keys = Array.from({ length: 300 }, (_, index) => `a/b${index}`);
  for (const key of keys) readings.follow(key, [member('1')]);
  const readAfter = async (ms) => {
    pass(ms);
    for (const key of keys) await probeAfter(0, key);
    return series().length / 2;
  };
  expect(await readAfter(MINUTE / 2)).toSatisfy((count) => count > 75 && count < 225);
  expect(await readAfter(MINUTE / 2)).toBe(300);
});

test("a failed read ends the member's figures and is logged once, and etcd's totals are passed on as they are", async () => {
  const [{ readings, probeAfter, series, log }, one] = [startWorker(), member('1')];
  readings.follow('a/b', [one, member('2')]);
  one.etcd.metrics.mockResolvedValue(textOf('1', changes(7)));
  await probeAfter(MINUTE);
  expect(series()).toEqual([up(1, 1), up(2, 1), seen(1, 7), seen(2, 1)]);

  one.etcd.metrics.mockRejectedValue(new Error('/metrics answers 404'));
  await probeAfter(MINUTE);
  await probeAfter(MINUTE);
  expect(series()).toEqual([up(1, 0), up(2, 1), seen(2, 1)]);
  expect(log.info.mock.calls).toEqual([[{ member: '1', error: '/metrics answers 404' }, expect.any(String)]]);

  one.etcd.metrics.mockResolvedValue(textOf('1', changes(1)));
  await probeAfter(MINUTE);
  expect(series()).toContain(seen(1, 1));
});

test.for([
  ['the member is removed or unreachable', (readings) => readings.follow('a/b', [member('2')])],
  ['no member answers', (readings) => readings.follow('a/b', [])],
  ['the cluster is deleted or moves', (readings) => readings.forget('a/b')],
])('the series end when %s, and a read in flight does not bring them back', async ([, change]) => {
  const [{ readings, probeAfter, series }, one] = [startWorker(), member('1')];
  readings.follow('a/b', [one]);
  await probeAfter(MINUTE);
  const slow = Promise.withResolvers();
  one.etcd.metrics.mockReturnValue(slow.promise);
  const reading = probeAfter(MINUTE);
  await probeAfter(MINUTE);
  expect(one.etcd.metrics).toHaveBeenCalledTimes(2);
  expect(series()).toEqual([up(1, 1), seen(1, 1)]);

  change(readings);
  expect(series()).toEqual([]);
  slow.resolve(textOf('1', changes(2)));
  await reading;
  expect(series()).toEqual([]);
});

test("the series end when probes stop, and a member's name is escaped", async () => {
  const { readings, probeAfter, pass, series } = startWorker();
  readings.follow('a/b', [member('1', 'x"\ny')]);
  await probeAfter(MINUTE);
  pass(4 * MINUTE);
  expect(series()[0]).toContain(String.raw`member_name="x\"\ny"} 1`);
  pass(MINUTE);
  expect(series()).toEqual([]);
});
