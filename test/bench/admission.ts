import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { WEBHOOK_PATHS } from '../../lib/api/webhook-registration.ts';
import { NODE_FLAGS } from '../../tools/sandbox/management/operator.ts';
import { envelope, request } from '../support/objects/admission.ts';
import { credentials } from '../support/programs/backing-services.ts';
import { median, percentile } from './usage.ts';
import { checkGoal, note, text } from './report.ts';
import { realisticControlPlane } from './realistic-control-plane.ts';

const CONNECTIONS = 16;
const ROUNDS = 7;
const ROUND_MS = 2000;
const PER_SECOND = 500;
const PACED_SECONDS = 10;

export async function benchAdmission() {
  // Nothing listens there, and none of these reviews makes the webhook read.
  const files = await credentials('https://127.0.0.1:1');
  using _ = { [Symbol.dispose]: files.remove };
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => join(files.dir, name));
  const tls = ['--tls-cert', cert, '--tls-key', key];
  const serving = ['webhook', '--kubeconfig', files.kubeconfig, '--port', '0', ...tls];
  using quorate = await start(files, '../../services/cli/main.ts', serving);
  using bare = await start(files, 'bare-webhook.ts', [cert, key]);

  const object = realisticControlPlane();
  const relabelled = { ...object, metadata: { ...object.metadata, labels: { team: 'platform' } } };
  const reviews = { creation: request(object), 'change of labels': request(relabelled, object) };
  note`The ControlPlane has ${JSON.stringify(object).length / 1000} KB`;
  for (const [what, review] of Object.entries(reviews)) {
    const body = Buffer.from(JSON.stringify(envelope(review)));
    const [ours, theirs] = [quorate, bare].map((server) => reviewer(server.pool, body));
    await throughput(ours);
    await throughput(theirs);
    const rates = [];
    for (let round = 0; round < ROUNDS; round++) rates.push([await throughput(ours), await throughput(theirs)]);
    const [rate, bareRate] = [0, 1].map((side) => median(rates.map((pair) => pair[side])));
    note`A ${what}: ${rate} reviews a second, and ${bareRate} by the bare route`;
    checkGoal('Ratio', rate / bareRate, { atLeast: 0.7 });
    const [p99, bareP99] = [await latencies(ours), await latencies(theirs)].map((times) => percentile(times, 0.99));
    checkGoal(text`p99 in ms at ${PER_SECOND} a second, beside the bare route's ${bareP99}`, p99, { atMost: 5 });
  }
}

async function start({ dir }, script, args) {
  const child = spawn(process.execPath, [...NODE_FLAGS, join(import.meta.dirname, script), ...args], {
    stdio: ['ignore', 'pipe', 2],
  });
  const [line] = await once(createInterface(child.stdout), 'line', { signal: AbortSignal.timeout(30_000) });
  const pool = new Pool(JSON.parse(line).url, {
    connections: CONNECTIONS,
    connect: { ca: readFileSync(join(dir, 'ca.crt')) },
  });
  return { pool, [Symbol.dispose]: () => void pool.destroy().then(() => child.kill()) };
}

/** To each of the two webhooks in turn, as an API server sends them. */
function reviewer(pool, body) {
  const paths = Object.values(WEBHOOK_PATHS);
  let sent = 0;
  return async () => {
    const path = paths[sent++ % paths.length];
    const reply = await pool.request({ method: 'POST', path, body, headers: { 'content-type': 'application/json' } });
    const answer = await reply.body.json();
    if (!answer.response?.allowed) throw new Error(`The review was not allowed: ${JSON.stringify(answer)}`);
  };
}

async function throughput(review) {
  const end = performance.now() + ROUND_MS;
  let count = 0;
  const client = async () => {
    for (; performance.now() < end; count++) await review();
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, client));
  return count / (ROUND_MS / 1000);
}

/** Each is sent on time, whether or not the last has been answered. */
async function latencies(review) {
  const started = performance.now();
  const times = [];
  for (let sent = 0; sent < PER_SECOND * PACED_SECONDS; sent++) {
    const early = started + (1000 * sent) / PER_SECOND - performance.now();
    if (early > 0) await sleep(early);
    const sentAt = performance.now();
    times.push(review().then(() => performance.now() - sentAt));
  }
  return Promise.all(times);
}
