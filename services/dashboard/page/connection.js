/** @import { Message } from '../messages.ts' */

// The server sends something every 3 s.
const SILENCE_MS = 8000;
const RETRY_MS = 1500;

/**
 * Reads a stream until the function that it gives is called. EventSource by itself would give up after an error status,
 * and would never notice a connection that has gone silent.
 *
 * @type {(url: string, onMessage: (message: Message, first: boolean) => void, onLost: (signedOut: boolean) => void) => () => void}
 */
export function connect(url, onMessage, onLost) {
  /** @type {EventSource | undefined} */
  let source;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let signedOut = false;
  /** @type {(next: () => void, ms: number) => void} */
  const schedule = (next, ms) => {
    clearTimeout(timer);
    timer = setTimeout(next, ms);
  };
  const lose = () => {
    source?.close();
    schedule(open, RETRY_MS);
    onLost(signedOut);
    // EventSource does not tell why it failed. A proxy that signs people in refuses or redirects once a session has ended.
    void fetch('./', { method: 'HEAD', redirect: 'manual', signal: AbortSignal.timeout(SILENCE_MS) }).then(
      ({ status, type }) => (signedOut = type === 'opaqueredirect' || status === 401 || status === 403),
      () => (signedOut = false),
    );
  };
  const open = () => {
    let first = true;
    source = new EventSource(url);
    source.addEventListener('error', lose);
    source.addEventListener('message', ({ data }) => {
      schedule(lose, SILENCE_MS);
      onMessage(JSON.parse(data), first);
      first = signedOut = false;
    });
    schedule(lose, SILENCE_MS);
  };
  open();
  return () => {
    clearTimeout(timer);
    source?.close();
  };
}
