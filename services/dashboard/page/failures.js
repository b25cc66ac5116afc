import { h } from './dom.js';
import { relative, words } from './format.js';

/** @import { Failure } from '../messages.ts' */
/** @import { Model } from './model.js' */
/** @import { ComponentChild } from './preact.js' */

/**
 * A step that fails again comes back under the same ID.
 *
 * @type {(failure: Failure) => string}
 */
const retryKey = ({ id, at }) => `${id} ${at}`;

/** @type {(model: Model, now: number) => ComponentChild} */
export function failureList({ failures, retries, pulse }, now) {
  if (failures.length === 0) return undefined;
  const entries = failures.map((failure) => {
    const { id, step, subject, error, final, at } = failure;
    const title = [words(step), subject].filter(Boolean).join(' ');
    const outcome = retries.get(retryKey(failure));
    const button = { 'data-action': 'retry', 'data-value': id, 'aria-label': `Retry ${title}` };
    return h(
      'li',
      { 'data-key': id },
      h(
        'div',
        {},
        h('h3', {}, title, h('span.muted', {}, ` · ${relative(at, now)}`)),
        h('p.error', {}, error),
        h('p.muted', {}, final ? 'Workers do not try this again by themselves.' : 'Workers try again by themselves.'),
        h('small', { role: 'status' }, outcome?.text),
      ),
      pulse?.mayAct && h('button.button', { ...button, 'aria-disabled': outcome?.isAsked }, 'Retry'),
    );
  });
  return h(
    'section.failures.card',
    {},
    h(
      'header',
      {},
      h('h2', {}, 'Failed steps'),
      h('p', {}, 'Retry asks for another attempt now. An entry goes once it has succeeded, or is no longer needed.'),
    ),
    h('ul.entries', {}, entries),
    !pulse?.mayAct && h('footer', {}, 'You may only look.', h('a', { href: 'login' }, 'Log in as admin to retry')),
  );
}

/** @type {(model: Model, id: string) => Promise<void>} */
export async function retry({ failures, retries }, id) {
  const failure = failures.find((each) => each.id === id);
  if (!failure || retries.get(retryKey(failure))?.isAsked) return;
  retries.set(retryKey(failure), { text: 'Retrying…', isAsked: true });
  const url = `queues/api/queues/failed-steps/${encodeURIComponent(id)}/retry`;
  const response = await fetch(url, { method: 'PUT', signal: AbortSignal.timeout(10_000) }).catch(() => undefined);
  retries.set(retryKey(failure), { text: describe(response), isAsked: response?.ok === true });
}

/** @type {(response: Response | undefined) => string} */
function describe(response) {
  if (!response) return 'The dashboard did not answer.';
  const { ok, status } = response;
  if (ok) return 'Queued.';
  // The job is gone, or is no longer failed.
  if (status === 404 || status === 400) return 'It has already been retried, or no longer fails.';
  return `Not retried: ${status === 503 ? 'Redis is unreachable' : `the dashboard answered ${status}`}.`;
}
