// Usage: forwarder-client.ts latency|writer ROOT DIRECT_URL. It runs on the forwarder's machine, and prints JSON.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { STABLE_ENDPOINTS } from '../../lib/etcd/member-list.ts';
import { keyValueClient } from '../support/programs/etcd-member.ts';

const ROUNDS = 400;
const WRITES_IN_A_ROUND = 50;
const WRITERS = 4;
const VALUE = Buffer.alloc(1024, 'x');

const [mode, root, directUrl] = process.argv.slice(2);
const [caCert, cert, key] = ['ca', 'cert', 'key'].map((name) => readFileSync(`${root}/tls/${name}`, 'utf8'));
const connect = (url) => keyValueClient(url, { caCert, client: { cert, key } });
const write = (client) => client.put('key').value(VALUE).exec();

/** The second direct connection shows how much two equal ways differ. */
async function latency() {
  const ways = Object.entries({ direct: directUrl, stable: STABLE_ENDPOINTS[0], again: directUrl }).map(
    ([name, url]) => ({ name, client: connect(url), times: [] }),
  );
  for (let round = -20; round < ROUNDS; round++) {
    ways.push(ways.shift());
    for (const { client, times } of ways) {
      for (let count = 0; count < WRITES_IN_A_ROUND; count++) {
        const began = performance.now();
        await write(client);
        if (round >= 0) times.push(performance.now() - began);
      }
    }
  }
  return Object.fromEntries(ways.map(({ name, times }) => [name, times.toSorted((one, other) => one - other)]));
}

/**
 * Like an API server, it writes for each request to port 6443, and takes the stable ports in turn. Several clients ask
 * it without a pause, until its input ends.
 */
async function writer() {
  const clients = STABLE_ENDPOINTS.map(connect);
  const counts = { writes: 0, failed: 0, slowestMs: 0 };
  const server = createServer((_, response) => {
    void write(clients[counts.writes++ % clients.length])
      .catch(() => counts.failed++)
      .then(() => response.end());
  });
  await once(server.listen(6443, '127.0.0.1'), 'listening');
  const ask = async () => {
    for (process.stdin.resume(); !process.stdin.readableEnded;) {
      const began = performance.now();
      await (await fetch('http://127.0.0.1:6443')).text();
      counts.slowestMs = Math.max(counts.slowestMs, performance.now() - began);
    }
  };
  await Promise.all(Array.from({ length: WRITERS }, ask));
  return counts;
}

process.stdout.write(JSON.stringify(await { latency, writer }[mode]()), () => process.exit());
