import { expect, test, vi } from 'vitest';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { QuietClusters } from '../../../services/worker/quiet-clusters.ts';
import { ReadCaches } from '../../../services/worker/read-caches.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';

/** The workers' real probes, on the model. A variable stands in for Redis. */

const PROBE_MS = 10_000;
const log = { debug() {}, info() {}, warn() {} };

async function setUp(given, edit = (report) => report, extra = {}) {
  const simulation = await playScript(`given ${given}`);
  const { state } = simulation;
  // In the first minute of every ten, a reconcile also looks for stray messages in etcd.
  state.now += 660_000 - (state.now % 600_000);
  const redis = { term: 'first', kinds: {} };
  const marks = { read: async () => structuredClone(redis), noteWrite: async () => undefined };
  let requests = 0;
  const model = modelClients(state, (send) => Promise.try(send).finally(() => requests++));
  const messages = [];
  const edited = (etcd) => ({
    ...etcd,
    status: async () => edit(await etcd.status()),
    listMessages: async () => [...(await etcd.listMessages()), ...messages],
  });
  const clients = {
    ...model,
    etcd: (...args) => edited(model.etcd(...args)),
    forwardedEtcd: (...args) => edited(model.forwardedEtcd(...args)),
  };
  const caches = new ReadCaches({ kube: model.kube, marks: () => marks, probeMs: PROBE_MS, now: () => state.now });
  const quiet = new QuietClusters();
  const probe = async ({ routine = true, afterMs = PROBE_MS } = {}) => {
    state.now += afterMs;
    requests = 0;
    let reconciled = false;
    const run = async (recording) => {
      reconciled = true;
      let findings;
      return { ...(await reconcile(recording, KEY, log, (found) => (findings = found))), findings, ...extra };
    };
    const result = await caches.use(KEY, routine, (cached, seen) =>
      quiet.run({ key: 'demo', routine, marks: seen }, { ...clients, ...cached }, run),
    );
    return { ...result, reconciled, requests };
  };
  // These fill the cache, and the last needs nothing but the cluster's health.
  await probe({ afterMs: 0 });
  await probe({ afterMs: 0 });
  return { state, redis, messages, probe, act: (line) => perform(simulation, line) };
}

test.each([
  ['cp=3', 4],
  ['etcd=3 cp=2', 4],
  ['etcd=3 cp=1 stable', 4],
  ['etcd=1 cp=1 kubeadm', 2],
  ['cp=3 kubeadm backups', 4],
])('a probe of a healthy cluster asks each member once, and lists the Pods: %s', async (given, requests) => {
  const { probe } = await setUp(given);
  expect(await probe()).toMatchObject({ kind: 'waiting', reconciled: false, requests, findings: {} });
});

test('one of every sixth to tenth probes is a reconcile', async () => {
  const { probe } = await setUp('cp=1');
  let count = 1;
  while (count < 20 && !(await probe()).reconciled) count++;
  expect(count).toBeGreaterThanOrEqual(6);
  expect(count).toBeLessThanOrEqual(10);
});

test.each([
  ['a new leader', { leader: 'ff' }],
  ['no leader', { leader: undefined }],
  ['a new term', { term: 99 }],
  ['an alarm', { alarms: [{ type: 'NOSPACE' }] }],
  ['another cluster', { clusterId: 'ff' }],
  ['another certificate', { expiresAt: 2 ** 50 }],
  ['entries that are not applied', { appliedIndex: -1 }],
])('the next probe is a reconcile after %s', async (_, change) => {
  let changed = {};
  const { probe } = await setUp('cp=3', (report) => ({ ...report, ...changed }));
  expect((await probe()).reconciled).toBe(false);
  changed = change;
  expect((await probe()).reconciled).toBe(true);
});

test('a member may be behind the others, but must have applied what was committed at the last probe', async () => {
  let indexes = { committedIndex: 100, appliedIndex: 100 };
  const { probe } = await setUp('cp=1', (report) => ({ ...report, ...indexes }));
  indexes = { committedIndex: 200, appliedIndex: 150 };
  expect((await probe()).reconciled).toBe(false);
  expect((await probe()).reconciled).toBe(true);
});

test('a member that stays silent for a second causes a reconcile', async () => {
  let isSilent = false;
  const { probe } = await setUp('cp=1', (report) => (isSilent ? new Promise(() => {}) : report));
  vi.useFakeTimers();
  try {
    isSilent = true;
    const probing = probe();
    await vi.advanceTimersByTimeAsync(999);
    isSilent = false;
    await vi.advanceTimersByTimeAsync(1);
    expect((await probing).reconciled).toBe(true);
  } finally {
    vi.useRealTimers();
  }
});

test.each([
  ['cp=3', 'stop cp-2'],
  ['etcd=3 cp=1', 'stop etcd-2 etcd'],
  ['etcd=3 cp=1', 'stop etcd-2 peers'],
  ['etcd=3 cp=1', 'stop etcd-2 quorate'],
])('every probe is a reconcile after: %s, %s', async (given, fault) => {
  const { probe, act } = await setUp(given);
  await act(fault);
  for (let count = 0; count < 3; count++) expect((await probe()).reconciled).toBe(true);
});

test('the next probe is a reconcile after an API server has stopped', async () => {
  const { probe, act } = await setUp('etcd=1 cp=2');
  expect((await probe()).reconciled).toBe(false);
  await act('stop cp-2 api');
  expect((await probe()).reconciled).toBe(true);
});

test.each([
  ['has failed', (now) => ({ since: now, error: 'the bucket is gone' })],
  ['is behind', (now) => ({ since: now - 61_000 })],
])('a probe is a reconcile when the copy of changes %s, and when it recovers', async (_, progress) => {
  const { probe, state } = await setUp('cp=1 backups');
  state.changeProgress = { since: state.now };
  expect((await probe()).reconciled).toBe(false);
  state.changeProgress = progress(state.now);
  expect((await probe()).reconciled).toBe(true);
  await probe();
  state.changeProgress = { since: state.now };
  expect((await probe()).reconciled).toBe(true);
});

test('a job, a changed object, a missing watcher and a long gap each cause a reconcile', async () => {
  const { probe, redis } = await setUp('cp=1');
  expect((await probe({ routine: false })).reconciled).toBe(true);
  expect((await probe()).reconciled).toBe(false);
  expect((await probe({ afterMs: 10 * 60_000 })).reconciled).toBe(true);
  await probe();
  expect((await probe()).reconciled).toBe(false);
  redis.kinds.EtcdBackup = '7';
  expect((await probe()).reconciled).toBe(true);
  redis.term = undefined;
  for (let count = 0; count < 3; count++) expect((await probe()).reconciled).toBe(true);
});

test("a health check passes on what is left of the reconcile's deadline, and does not outlast it", async () => {
  const { probe } = await setUp('cp=1', undefined, { afterMs: 25_000 });
  expect(await probe()).toMatchObject({ reconciled: false, afterMs: 15_000 });
  expect(await probe()).toMatchObject({ reconciled: false, afterMs: 5000 });
  expect((await probe()).reconciled).toBe(true);
});

test('a certificate that lasts a minute is renewed on time', async () => {
  let validity;
  const { probe, state } = await setUp('etcd=1 cp=1', (report) =>
    validity
      ? { ...report, expiresAt: validity.notAfter, certificate: { ...report.certificate, ...validity } }
      : report,
  );
  validity = { notBefore: state.now, notAfter: state.now + 60_000 };
  for (let count = 0; count < 4; count++) await probe({ afterMs: 0 });
  expect(await probe()).toMatchObject({ kind: 'waiting' });
  expect(await probe()).toMatchObject({ kind: 'stepped', step: 'renew-certificate' });
});

test('looking for stray messages does not make every probe of that minute a reconcile', async () => {
  const { probe, state } = await setUp('etcd=1 cp=1');
  state.now += 600_000 - (state.now % 600_000);
  for (let count = 0; count < 2; count++) await probe({ routine: false, afterMs: 0 });
  expect(await probe()).toMatchObject({ reconciled: false, requests: 3 });
});

test('a new message causes a reconcile, if the last one looked for messages', async () => {
  const { probe, state, messages } = await setUp('etcd=1 cp=1');
  state.now += 600_000 - (state.now % 600_000);
  for (let count = 0; count < 2; count++) await probe({ routine: false, afterMs: 0 });
  messages.push({ kind: 'request', name: 'stray', body: '' });
  expect((await probe()).reconciled).toBe(true);
});
