import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { noop } from 'cockatiel';
import { Etcd3 } from 'etcd3';
import * as fc from 'fast-check';
import { expect, onTestFinished, vi } from 'vitest';
import { copyChanges, openRun } from '../../../lib/backup/changes/copy.ts';
import { ChangeLog } from '../../../lib/backup/changes/log.ts';
import { findChain } from '../../../lib/backup/changes/point.ts';
import { replayScript } from '../../../lib/backup/changes/replay.ts';
import { sealedObjects } from '../../../lib/backup/sealed-objects.ts';
import { ETCD_ENV } from '../../../tools/sandbox/machine/image/image.ts';
import { memoryBucket } from '../objects/memory-bucket.ts';
import { randomHost, startEtcdMember } from './etcd-member.ts';

/** Random histories on a real etcd, which are logged, replayed on a snapshot, and compared with what etcd itself had. */

const run = promisify(execFile);
const never = new AbortController().signal;
const EVERYTHING = { key: Buffer.from([0]), range_end: Buffer.from([0]) };
const FAST = ['--heartbeat-interval=10', '--election-timeout=100'];
// Real IDs are beyond what a JavaScript number holds. etcd itself forgets the very highest one when it restarts.
const LEASES = { 7: 600, '7587869134526218241': 3600, '9223372036854775806': 86_400 };

const key = fc
  .tuple(fc.constantFrom('a/', 'b/', '\n"\\'), fc.integer({ min: 0, max: 15 }))
  .map(([prefix, number]) => Buffer.concat([Buffer.from(prefix), Buffer.from([number * 17])]));
const value = fc.oneof(
  { weight: 30, arbitrary: fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes)) },
  { weight: 1, arbitrary: fc.nat(255).map((byte) => Buffer.alloc(200_000, byte)) },
);
const lease = fc.constantFrom('0', '0', ...Object.keys(LEASES));
const put = fc.record({ key, value, lease });
const operation = fc.oneof(
  {
    weight: 10,
    arbitrary: fc.record({
      puts: fc.uniqueArray(put, { minLength: 1, maxLength: 5, selector: ({ key }) => key.join() }),
    }),
  },
  { weight: 2, arbitrary: fc.record({ remove: fc.record({ key, range_end: key }) }) },
  { weight: 2, arbitrary: fc.record({ move: put, from: key }) },
  { weight: 1, arbitrary: fc.record({ revoke: fc.constantFrom(...Object.keys(LEASES)) }) },
);

async function apply({ kv, leaseClient }, { puts, remove, move, from, revoke }) {
  if (puts) await kv.txn({ success: puts.map((request_put) => ({ request_put })) });
  if (remove) await kv.deleteRange(remove);
  if (move && !move.key.equals(from))
    await kv.txn({ success: [{ request_delete_range: { key: from } }, { request_put: move }] });
  if (!revoke) return;
  await leaseClient.leaseRevoke({ ID: revoke });
  await leaseClient.leaseGrant({ ID: revoke, TTL: LEASES[revoke] });
}

/** Each key with its value, and its lease's ID and TTL. */
export async function contentOf({ kv, leaseClient }, revision = 0) {
  const { kvs } = await kv.range({ ...EVERYTHING, revision });
  const ttls = {};
  for (const ID of new Set(kvs.map((each) => each.lease)))
    ttls[ID] = ID === '0' ? undefined : (await leaseClient.leaseTimeToLive({ ID })).grantedTTL;
  return kvs.map(({ key, value, lease }) => [key.toString('hex'), value.toString('base64'), lease, ttls[lease]]);
}

/** An etcd whose changes are logged to a bucket in memory. Its clock goes on by a second whenever it is read. */
export async function startLoggedEtcd(bin, flags = []) {
  const member = await startEtcdMember(bin, [...FAST, ...flags]);
  const directory = mkdtempSync(join(tmpdir(), 'quorate-replay-'));
  onTestFinished(() => member.stop().then(() => rmSync(directory, { recursive: true, force: true })));
  const { clusterId } = await member.etcd.status();
  const log = new ChangeLog(sealedObjects(memoryBucket(), Buffer.alloc(32, 1)), 'default/test', clusterId);
  let time = Date.UTC(2026, 0);
  const source = { etcd: member.etcd, now: () => (time += 1000) };
  await openRun(log, source, never);

  const copy = async (next = () => Promise.resolve(false), head) =>
    copyChanges(log, head ?? (await log.head(never)), source, { next }, never);

  /** `meanwhile` runs before and after the snapshot, so that its revision is known only within bounds. */
  async function snapshot(meanwhile = async () => {}) {
    const { revision } = await member.etcd.latestRevision();
    await meanwhile();
    await writeFile(join(directory, 'db'), member.etcd.snapshot(never));
    await meanwhile();
    const { revision: maxRevision } = await member.etcd.latestRevision();
    return { revision, maxRevision, maxTime: new Date(source.now()).toISOString() };
  }

  /** Does what a machine does, and gives a client of the result. */
  async function restore(chain, auth) {
    const [data, script] = [join(mkdtempSync(join(directory, 'with space ')), 'data'), join(directory, 'changes')];
    const tool = join(bin, existsSync(join(bin, 'etcdutl')) ? 'etcdutl' : 'etcdctl');
    await run(tool, [
      'snapshot',
      'restore',
      join(directory, 'db'),
      `--data-dir=${data}`,
      '--name=m',
      '--initial-cluster=m=https://127.0.0.1:1',
      '--initial-advertise-peer-urls=https://127.0.0.1:1',
    ]);
    await writeFile(script, replayScript(log, chain, never));
    await run('bash', [script, join(bin, 'etcd'), data]);
    const host = randomHost();
    const urls = [`--listen-client-urls=http://${host}:2379`, `--advertise-client-urls=http://${host}:2379`];
    const args = [`--data-dir=${data}`, ...urls, `--listen-peer-urls=http://${host}:2380`, ...FAST];
    const child = spawn(join(bin, 'etcd'), args, { env: ETCD_ENV, stdio: 'ignore' });
    const exited = once(child, 'exit');
    onTestFinished(() => child.kill('SIGKILL') && exited);
    const grpcOptions = {
      'grpc.enable_http_proxy': 0,
      'grpc.max_receive_message_length': -1,
      'grpc.initial_reconnect_backoff_ms': 50,
    };
    const keys = new Etcd3({
      hosts: `${host}:2379`,
      faultHandling: { global: noop, host: () => noop },
      grpcOptions,
      auth,
    });
    onTestFinished(() => keys.close());
    await vi.waitFor(() => keys.cluster.memberList({}), { timeout: 60_000, interval: 50 });
    return keys;
  }
  return {
    ...member,
    log,
    source,
    copy,
    snapshot,
    restore,
    chainTo: (facts, target) => findChain(log, facts, target, never),
  };
}

export async function checkRandomHistory(bin, seed) {
  const { keys, etcd, log, source, copy, snapshot, restore, chainTo } = await startLoggedEtcd(bin);
  const operations = await fc.sample(fc.noBias(operation), { seed, numRuns: 120 });
  const dice = await fc.sample(fc.noBias(fc.nat(999)), { seed, numRuns: 200 });
  const roll = (sides) => dice.pop() % sides;
  const work = async (count = roll(6)) => {
    for (const each of operations.splice(0, count)) await apply(keys, each);
  };
  for (const [ID, TTL] of Object.entries(LEASES)) await keys.leaseClient.leaseGrant({ ID, TTL });
  await work(20);
  const facts = await snapshot(() => work(5));

  // What etcd had when a worker read its clock. The writes that come next are made after that time.
  const states = [];
  while (operations.length > 0) {
    const before = await log.head(never);
    const { last } = await copy(async () => {
      const { revision } = await etcd.latestRevision();
      states.push({ time: source.now(), revision, content: await contentOf(keys, revision) });
      await work();
      return roll(3) > 0;
    });
    // A second worker starts from the same head, or the history that has been copied is compacted.
    const event = roll(4);
    if (event === 0) await copy(undefined, before);
    if (event === 1) await etcd.compact(last.revision);
  }
  await copy();
  expect(await log.runs(never)).toHaveLength(1);

  for (const { time, revision } of states) expect((await chainTo(facts, time)).point.revision).toBe(revision);
  const { time, content } = states[Math.floor(states.length / 2) + roll(Math.floor(states.length / 2))];
  expect(await contentOf(await restore(await chainTo(facts, time)))).toEqual(content);
}
