import { addAbortListener } from 'node:events';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { tlsTrustOptions } from '../../pki/pem.ts';

/** What the requests to all kinds of storage have in common. */

// The smallest part that S3 accepts, which allows an object of 52 GB. Google needs a multiple of 256 KiB.
export const PART_BYTES = 5 * 2 ** 20;
// It is enough to upload one part at 50 kB/s.
export const REQUEST_TIMEOUT_MS = 120_000;
export const ATTEMPTS = 3;

/**
 * Fails at the deadline or when `outer` is aborted, even if the request ignores its signal, as libraries do while they
 * fetch a token. A stream that the request returns has no deadline, and `outer` still ends it.
 */
export async function withDeadline<T>(
  outer: AbortSignal | undefined,
  request: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const deadline = new AbortController();
  const signal = outer ? AbortSignal.any([outer, deadline.signal]) : deadline.signal;
  const expire = (): void => deadline.abort(new Error(`there was no answer in ${REQUEST_TIMEOUT_MS / 1000} s`));
  const timer = setTimeout(expire, REQUEST_TIMEOUT_MS);
  const aborted = Promise.withResolvers<never>();
  using _listener = addAbortListener(signal, () => aborted.reject(signal.reason));
  try {
    return await Promise.race([aborted.promise, request(signal)]);
  } finally {
    clearTimeout(timer);
  }
}

/** It connects without a proxy. Without keep-alive no socket stays open, so a store never has to be closed. */
export function agentFor(url: string, caCert: string | undefined): HttpAgent {
  return url.startsWith('http:')
    ? new HttpAgent({ keepAlive: false })
    : new HttpsAgent({ keepAlive: false, ...tlsTrustOptions(caCert) });
}

export interface Part {
  bytes: Buffer;
  offset: number;
  isLast: boolean;
}

/** Cuts content into parts of `size` bytes. The last one may be shorter, and comes only once the content has ended. */
export async function* partsOf(content: AsyncIterable<Uint8Array>, size = PART_BYTES): AsyncIterable<Part> {
  let [held, length, offset]: [Uint8Array[], number, number] = [[], 0, 0];
  for await (const chunk of content) {
    held.push(chunk);
    for (length += chunk.length; length > size; length -= size, offset += size) {
      const bytes = Buffer.concat(held, size);
      held = [chunk.subarray(chunk.length - (length - size))];
      yield { bytes, offset, isLast: false };
    }
  }
  yield { bytes: Buffer.concat(held), offset, isLast: true };
}
