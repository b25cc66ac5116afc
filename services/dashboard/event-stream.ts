import { PassThrough } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import type { FastifyReply } from 'fastify';
import type { Message, Pulse } from './messages.ts';

const LOOK_MS = 200;
// The page takes a longer silence for a lost connection.
const PULSE_MS = 3000;

/** Gives what has changed since it was last called. */
export type News = () => Omit<Message, 'pulse'>;

/** Answers with server-sent events. A slow reader is sent nothing until it has caught up, and then the sum of it. */
export function stream(
  reply: FastifyReply,
  health: () => Omit<Pulse, 'now'>,
  begin: (closed: AbortSignal) => News,
): FastifyReply {
  const closed = new AbortController();
  const news = begin(closed.signal);
  const body = new PassThrough();
  let last: { health?: object; at: number } = { at: 0 };
  const look = (): void => {
    if (body.writableNeedDrain) return;
    const next = { health: health(), at: performance.now() };
    const changes = news();
    const isNews = Object.values(changes).some((value) => value !== undefined);
    if (!isNews && isDeepStrictEqual(next.health, last.health) && next.at - last.at < PULSE_MS) return;
    last = next;
    const message: Message = { pulse: { ...next.health, now: Date.now() }, ...changes };
    body.write(`data: ${JSON.stringify(message)}\n\n`);
  };
  look();
  const timer = setInterval(look, LOOK_MS);
  body.once('close', () => {
    clearInterval(timer);
    closed.abort();
  });
  // nginx would otherwise hold the events back.
  const headers = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' };
  return reply.headers(headers).send(body);
}

/** Lets a value through unless it is the same object as the one before. */
export function unlessSent<T>(): (value: T) => T | undefined {
  let sent: T | undefined;
  return (value) => (value === sent ? undefined : (sent = value));
}
