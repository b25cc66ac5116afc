// Measures the memory that a backup of a 1 GB database takes, in a process that does nothing else.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { startEtcdMember } from '../support/programs/etcd-member.ts';
import { etcdCa, etcdClient } from '../support/objects/machine-inputs.ts';
import { startObjectStorage } from '../support/programs/object-storage.ts';

const DATABASE_BYTES = 1e9;
const VALUE_BYTES = 1e6;
const WRITERS = 4;
const GOAL_BYTES = 100e6;
const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;

async function fill({ keys }) {
  const value = randomBytes(VALUE_BYTES);
  let written = 0;
  const write = async () => {
    while (written < DATABASE_BYTES / VALUE_BYTES) await keys.put(`key-${written++}`).value(value);
  };
  await Promise.all(Array.from({ length: WRITERS }, write));
}

async function measure(job) {
  const running = promisify(execFile)(process.execPath, [join(import.meta.dirname, 'backup-process.ts')]);
  running.child.stdin.end(JSON.stringify(job));
  return JSON.parse((await running).stdout);
}

const storage = await startObjectStorage({ tls: true });
let member;
try {
  member = await startEtcdMember(Object.values((await ensurePrograms()).etcd).at(-1));
  await fill(member);
  const credentials = { caCert: etcdCa.cert, client: etcdClient };
  const report = async (path, key?) => {
    const { sizeBytes, before, peak } = await measure({
      url: member.url,
      credentials,
      access: storage.access,
      path,
      key,
    });
    const extra = `${megabytes(peak - before)} over the ${megabytes(before)} before`;
    console.log(`${megabytes(sizeBytes)}, ${path}: ${extra}. The goal is under ${megabytes(GOAL_BYTES)}.`);
    if (peak - before >= GOAL_BYTES) process.exitCode = 1;
  };
  console.log('The database is filled.');
  await Promise.all([report('plain'), report('encrypted', randomBytes(32).toString('hex'))]);
} finally {
  await Promise.all([member?.stop(), storage.stop()]);
}
