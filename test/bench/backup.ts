// Compares Quorate's backup and restore of a large database with etcd's own tools and curl, and measures a worker's
// memory. docs/reference/performance.md has the method.
import { execFile, fork } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { Bucket } from '../../lib/backup/bucket.ts';
import { restoreSecrets, restoreVariables } from '../../lib/bootstrap/snapshot-restore.ts';
import { ETCD_ENV } from '../../tools/sandbox/machine/image/image.ts';
import { NODE_FLAGS } from '../../tools/sandbox/management/operator.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { etcdCa, etcdClient } from '../support/objects/machine-inputs.ts';
import { serverPair, startEtcdMember } from '../support/programs/etcd-member.ts';
import { startObjectStorage } from '../support/programs/object-storage.ts';
import { BUMP, randomEntry } from './backup-data.ts';

const GOAL_RATIO = 1.5;
const GOAL_BYTES = 100e6;
// Far more than a worker can hold back, so that every write has to be replayed.
const CHANGED_KEYS = 10_000;
const PEER = 'https://127.0.0.1:2380';
const RESTORE_SCRIPT = join(import.meta.dirname, '../../lib/bootstrap/etcd-machine/restore.sh');

const { values: options } = parseArgs({
  options: {
    megabytes: { type: 'string', default: '1000' },
    rounds: { type: 'string', default: '3' },
    'writes-per-second': { type: 'string', default: '50' },
  },
});
const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

async function fill({ keys, etcd }) {
  // Making up values is slow. One comes again only after 50 MB, which is far more than gzip looks back.
  const entries = Array.from({ length: 10_000 }, randomEntry).map(([key, value]) => ({
    key,
    value: Buffer.from(value),
  }));
  let written = 0;
  const write = async () => {
    while ((await etcd.status()).sizeBytes < options.megabytes * 1e6) {
      const success = Array.from({ length: 100 }, () => {
        const { key, value } = entries[written++ % entries.length];
        return { request_put: { key: Buffer.from(`${key}-${written}`), value } };
      });
      await keys.kv.txn({ success });
    }
  };
  await Promise.all([write(), write()]);
}

/** The CPU seconds of all that this process has started, whether it still runs or not: etcd and the storage too. */
function cpuSeconds() {
  const ticks = (pid, from) => {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return fields.slice(from, 15).reduce((sum, field) => sum + Number(field), 0);
  };
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  return children.reduce((sum, pid) => sum + ticks(pid, 11), ticks('self', 13)) / 100;
}

const [version, bin] = Object.entries((await ensurePrograms()).etcd).at(-1);
const directory = mkdtempSync(join(tmpdir(), 'quorate-bench-'));
const at = (name) => join(directory, name);
const run = (program, args, env?) =>
  promisify(execFile)(program, args, { cwd: directory, env: { PATH: process.env.PATH, ...ETCD_ENV, ...env } });

const samples = {};
async function measure(name, work) {
  // What the step before has left unwritten would otherwise count against this one.
  await run('sync', ['-f', directory]);
  const [began, cpu] = [performance.now(), cpuSeconds()];
  const result = await work();
  const sample = { wall: (performance.now() - began) / 1000, cpu: cpuSeconds() - cpu };
  (samples[name] ??= []).push(sample);
  console.log(`${name}: ${sample.wall.toFixed(1)} s, and ${sample.cpu.toFixed(1)} s of CPU`);
  return result;
}

const storage = await startObjectStorage({ tls: true });
const worker = fork(join(import.meta.dirname, 'backup-process.ts'), { execArgv: NODE_FLAGS });
const workerFailed = once(worker, 'exit').then(([code]) => new Error(`the worker exited with ${code}`));
async function ask(...request) {
  worker.send(request);
  const answer = await Promise.race([once(worker, 'message'), workerFailed]);
  if (answer instanceof Error) throw answer;
  return answer[0];
}

function curl(...args) {
  const signing = ['--aws-sigv4', 'aws:amz:us-east-1:s3', '-H', 'x-amz-content-sha256: UNSIGNED-PAYLOAD'];
  const access = ['--cacert', 'storage.crt', '-u', `${storage.accessKeyId}:${storage.secretAccessKey}`];
  const url = `${storage.endpoint}/${storage.bucket}/by-hand.db`;
  return run('curl', ['-fsS', '--max-time', '600', ...signing, ...access, ...args, url]);
}

async function byHand(member) {
  await measure('backup by hand', async () => {
    const tls = ['--cacert=ca.crt', '--cert=client.crt', '--key=client.key'];
    await run(join(bin, 'etcdctl'), [`--endpoints=${member.url}`, ...tls, 'snapshot', 'save', 'saved.db']);
    await curl('-T', 'saved.db');
  });
  rmSync(at('saved.db'));
  // etcd 3.4 has no etcdutl, and may not be able to bump the revision.
  const [tool, ...bump] = version.startsWith('3.4.')
    ? ['etcdctl']
    : ['etcdutl', `--bump-revision=${BUMP}`, '--mark-compacted'];
  await measure('restore by hand', async () => {
    await curl('-o', 'fetched.db');
    await run(join(bin, tool), ['snapshot', 'restore', 'fetched.db', '--data-dir=data', ...bump]);
  });
  rmSync(at('fetched.db'));
  await new Bucket(storage.access).delete('by-hand.db');
}

async function restoreOnMachine(link) {
  const restore = { token: 'bench', script: link };
  for (const [name, content] of restoreSecrets(restore)) writeFileSync(at(`secrets/${name}`), content);
  const places = { secrets: at('secrets'), data: at('data'), work: at('data/.restore'), WAL_DIR: '' };
  const script = 'set -euo pipefail; fail() { echo "$*" >&2; exit 1; }; . "$0"; restore_snapshot "$@"';
  const variables = { ...restoreVariables(restore), ...places, NAME: 'bench' };
  await run('bash', ['-c', script, RESTORE_SCRIPT, bin, PEER], variables);
}

async function byQuorate() {
  const { sizeBytes, storedBytes } = await measure('backup by Quorate', () => ask('backUp', 'backup'));
  console.log(`  ${megabytes(sizeBytes)} are stored as ${megabytes(storedBytes)}.`);
  await measure('restore by Quorate', async () => restoreOnMachine(await ask('prepareRestore', 'backup')));
  await ask('remove', 'backup');
}

/** A worker copies the whole hour at once, which takes more of its memory than keeping up would. */
async function replayAnHour({ keys, etcd }) {
  const path = 'cluster/backup/1';
  await ask('beginLog', path);
  const writes = 3600 * options['writes-per-second'];
  const entries = Array.from({ length: CHANGED_KEYS }, () => randomEntry().map((text) => Buffer.from(text)));
  let [written, bytes] = [0, 0];
  const write = async () => {
    for (; written < writes;) {
      const success = Array.from({ length: 10 }, () => {
        const [[key], [, value]] = [entries[written++ % CHANGED_KEYS], entries[randomInt(CHANGED_KEYS)]];
        bytes += key.length + value.length;
        return { request_put: { key, value } };
      });
      await keys.kv.txn({ success });
    }
  };
  await Promise.all(Array.from({ length: 8 }, write));
  console.log(`An hour has ${written} writes of ${megabytes(bytes)} to ${CHANGED_KEYS} keys.`);
  await measure('copying them', () => ask('copyChanges'));
  console.log(`  The worker's memory has risen by ${megabytes((await ask('memory')).growth)} so far.`);
  const { revision, link } = await measure('preparing their replay', () => ask('prepareReplay', path));
  if (revision !== (await etcd.status()).revision) throw new Error(`the log ends at revision ${revision}`);
  await measure('restore with them', () => restoreOnMachine(link));
}

function report(what) {
  const medians = (by) =>
    ['wall', 'cpu'].map((clock) => median(samples[`${what} by ${by}`].map((sample) => sample[clock])));
  const [[wall, cpu], [handWall, handCpu]] = [medians('Quorate'), medians('hand')];
  const compare = (ours, theirs) =>
    `${ours.toFixed(1)} s against ${theirs.toFixed(1)} s (${(ours / theirs).toFixed(2)})`;
  console.log(`A ${what} takes ${compare(wall, handWall)}, and ${compare(cpu, handCpu)} of CPU.`);
  return wall <= GOAL_RATIO * handWall;
}

let member;
try {
  member = await startEtcdMember(bin, [`--quota-backend-bytes=${8e9}`]);
  member.serve(await serverPair({ hosts: ['localhost', member.host] }));
  await fill(member);
  console.log(`etcd ${version} is filled.`);
  const files = { 'ca.crt': etcdCa.cert, 'client.crt': etcdClient.cert, 'client.key': etcdClient.key };
  for (const [name, content] of Object.entries({ ...files, 'storage.crt': storage.caCert }))
    writeFileSync(at(name), content);
  mkdirSync(at('secrets'));
  const credentials = { caCert: etcdCa.cert, client: etcdClient };
  await ask('start', { url: member.url, credentials, access: storage.access, key: randomBytes(32).toString('hex') });

  for (let round = 0; round < options.rounds; round++) {
    for (const side of round % 2 === 0 ? [byHand, byQuorate] : [byQuorate, byHand]) {
      await side(member);
      const restored = statSync(at('data/member/snap/db')).size;
      if (restored < options.megabytes * 1e6) throw new Error(`only ${restored} bytes were restored`);
      rmSync(at('data'), { recursive: true });
    }
  }
  const areFast = options.rounds > 0 ? ['backup', 'restore'].map(report) : [];
  if (options['writes-per-second'] > 0) await replayAnHour(member);
  const { resting, growth } = await ask('memory');
  console.log(`The worker's memory rose by ${megabytes(growth)} from ${megabytes(resting)}.`);
  console.log(`The goals are ${GOAL_RATIO} times the time by hand, and ${megabytes(GOAL_BYTES)}.`);
  if (areFast.includes(false) || growth > GOAL_BYTES) process.exitCode = 1;
} finally {
  worker.kill();
  await Promise.all([member?.stop(), storage.stop()]);
  rmSync(directory, { recursive: true, force: true });
}
