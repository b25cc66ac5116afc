import { PassThrough } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import type { FastifyReply } from 'fastify';
import type { Message, Pulse } from './messages.ts';

const CHECK_MS = 200;
// The page treats a longer silence as a lost connection.
const PULSE_MS = 3000;

/** Gives what has changed since it was last called. */
export type Updates = () => Omit<Message, 'pulse'>;

/** Answers with server-sent events. A slow reader gets nothing until it has caught up, and then all changes at once. */
export function stream(
  reply: FastifyReply,
  health: () => Omit<Pulse, 'now'>,
  begin: (closed: AbortSignal) => Updates,
): FastifyReply {
  const closed = new AbortController();
  const updates = begin(closed.signal);
  const body = new PassThrough();
  let last: { health?: object; at: number } = { at: 0 };
  const check = (): void => {
    if (body.writableNeedDrain) return;
    const next = { health: health(), at: performance.now() };
    const changes = updates();
    const hasChanges = Object.values(changes).some((value) => value !== undefined);
    if (!hasChanges && isDeepStrictEqual(next.health, last.health) && next.at - last.at < PULSE_MS) return;
    last = next;
    const message: Message = { pulse: { ...next.health, now: Date.now() }, ...changes };
    body.write(`data: ${JSON.stringify(message)}\n\n`);
  };
  check();
  const timer = setInterval(check, CHECK_MS);
  body.once('close', () => {
    clearInterval(timer);
    closed.abort();
  });
  // nginx would otherwise hold the events back.
  const headers = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' };
  return reply.headers(headers).send(body);
}

/** The returned function gives its argument back, or `undefined` if it is the same object as last time. */
export function ifChanged<T>(): (value: T) => T | undefined {
  let sent: T | undefined;
  return (value) => (value === sent ? undefined : (sent = value));
}
