import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { EtcdHang } from '../../../lib/etcd/api.ts';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { etcdCa, etcdClient } from '../../support/objects/machine-inputs.ts';
import { serverPair } from '../../support/programs/etcd-member.ts';

/** What a real member can't be made to do on demand. Each server here answers with the bytes that its test gives. */

const pair = await serverPair();
const never = new AbortController().signal;
const HEADERS = { ':status': 200, 'content-type': 'application/grpc' };
const EMPTY = Buffer.alloc(5);
/** A SnapshotResponse whose blob is one byte. */
const BLOB = Buffer.of(0, 0, 0, 0, 3, (3 << 3) | 2, 1, 7);

function answer(stream, body, trailers = { 'grpc-status': 0 }) {
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end(body);
}

/** A client of a member that is behind a relay. `accept` is given each connection to the relay. */
async function memberThat({ onTestFinished }, serve, accept = (_socket) => {}) {
  const member = createSecureServer(pair).on('stream', (stream) => serve(stream.on('error', () => {}).resume()));
  const relay = createServer((socket) => {
    accept(socket.on('error', () => {}));
    pipeline(socket, connect(member.address().port, '127.0.0.1'), socket, () => {});
  });
  for (const server of [member, relay]) await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${relay.address().port}`;
  const etcd = new EtcdClient(url, async () => ({ caCert: etcdCa.cert, client: etcdClient }));
  onTestFinished(() => [etcd, relay, member].forEach((each) => each.close()));
  return etcd;
}

test('a snapshot is whole if it ends with the status OK', async (context) => {
  const etcd = await memberThat(context, (stream) => answer(stream, Buffer.concat([BLOB, BLOB])));
  expect(await buffer(etcd.snapshot(never))).toEqual(Buffer.of(7, 7));
});

const afterBlob = (end) => (stream) => {
  stream.respond(HEADERS);
  stream.write(BLOB, () => end(stream));
};

test.for([
  ['ends without trailers', afterBlob((stream) => stream.end()), /no gRPC status/],
  ['is reset without an error', afterBlob((stream) => stream.close()), /no gRPC status|closed/],
  ['is cancelled', afterBlob((stream) => stream.close(8)), /no gRPC status|closed/],
  ['loses its connection', afterBlob((stream) => stream.session.destroy()), /no gRPC status|closed|ECONNRESET/],
  ['ends with an error', (stream) => answer(stream, BLOB, { 'grpc-status': 13, 'grpc-message': 'a%20b' }), /^a b$/],
  ['has only an error', (stream) => stream.respond({ ...HEADERS, 'grpc-status': 7 }, { endStream: true }), /status 7/],
])('a snapshot that %s fails', async ([, serve, error], context) => {
  const etcd = await memberThat(context, serve);
  await expect(buffer(etcd.snapshot(never))).rejects.toThrow(error);
});

test('a member that says GOAWAY finishes its call, and gets the next on a new connection', async (context) => {
  const sessions = new Set();
  const etcd = await memberThat(context, (stream) => {
    sessions.add(stream.session);
    stream.session.close();
    answer(stream, EMPTY);
  });
  await etcd.remove('1');
  await etcd.remove('2');
  expect(sessions.size).toBe(2);
});

test.for(['end', 'resetAndDestroy'])(
  'a call fails at once if the handshake is followed by %s',
  async (how, context) => {
    const hangUp = (socket) => {
      const write = socket.write.bind(socket);
      socket.write = (chunk) => write(chunk, () => socket[how]());
    };
    const etcd = await memberThat(context, () => {}, hangUp);
    await expect(etcd.listMembers()).rejects.toThrow(/closed|ECONNRESET|EPIPE/);
    await expect(etcd.defragment()).rejects.toThrow(/closed|ECONNRESET|EPIPE/);
  },
);

/** The clock moves only when the member takes its time to connect, and then to answer. */
async function slowMember(context, connectMs, answerMs) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  context.onTestFinished(() => void vi.useRealTimers());
  const serve = (stream) => {
    vi.advanceTimersByTime(answerMs);
    answer(stream, EMPTY);
  };
  return memberThat(context, serve, () => void vi.advanceTimersByTime(connectMs));
}

test('the time that it takes to connect is not taken from a read', async (context) => {
  const etcd = await slowMember(context, 1000, 1999);
  expect(await etcd.listMembers()).toEqual([]);
});

test.for([
  ['does not connect in 2 s', 2000, 0, false],
  ['connects, and gives no answer in 2 s', 500, 2000, true],
  ['connects so late that it has no 2 s to answer', 1900, 1100, false],
])('a read fails if the member %s', async ([, connectMs, answerMs, hangs], context) => {
  const etcd = await slowMember(context, connectMs, answerMs);
  const error = await etcd.listMembers().catch((thrown) => thrown);
  expect(error.message).toContain('no answer');
  expect(error instanceof EtcdHang).toBe(hangs);
});

test('a change has 5 s, including the time that it takes to connect', async (context) => {
  const etcd = await slowMember(context, 1000, 4000);
  await expect(etcd.remove('1')).rejects.toThrow('no answer');
});
