import { h } from './dom.js';
import { relative, words } from './format.js';

/** @import { ClusterView } from '../../../functions/view/cluster-view.ts' */
/** @import { Failure } from '../messages.ts' */
/** @import { Model } from './model.js' */
/** @import { ComponentChild } from './preact.js' */

/**
 * A step that fails again comes back under the same ID.
 *
 * @type {(failure: Failure) => string}
 */
const retryKey = ({ id, at }) => `${id} ${at}`;

/** @type {(model: Model, view: ClusterView, now: number) => ComponentChild} */
export function failureList({ failures, retries }, view, now) {
  if (failures.length === 0) return undefined;
  const entries = failures.map((failure) => {
    const { id, step, error, at } = failure;
    const button = { 'data-action': 'retry', 'data-value': id, 'aria-label': `Retry ${words(step)}` };
    const isCurrent = view.waits.some(({ message }) => message.includes(error));
    return h(
      'li',
      { 'data-key': id },
      h(
        'div',
        {},
        h(
          'h3',
          {},
          words(step),
          h('span.muted', {}, ` · ${relative(at, now)}`),
          isCurrent && h('span.tag', { 'data-tone': 'bad' }, 'Still failing'),
        ),
        h('p.error', {}, error),
        h('small', { role: 'status' }, retries.get(retryKey(failure))),
      ),
      h('button.button', button, 'Retry'),
    );
  });
  return h(
    'section.failures.card',
    {},
    h(
      'header',
      {},
      h('h2', {}, 'Failed steps'),
      h('p', {}, 'Workers try again by themselves. Retry queues the cluster now, and clears the entry.'),
    ),
    h('ul.entries', {}, entries),
  );
}

/** @type {(model: Model, id: string) => Promise<void>} */
export async function retry({ failures, retries }, id) {
  const failure = failures.find((each) => each.id === id);
  if (!failure) return;
  retries.set(retryKey(failure), 'Retrying…');
  const url = `queues/api/queues/failed-steps/${encodeURIComponent(id)}/retry`;
  const outcome = await fetch(url, { method: 'PUT', signal: AbortSignal.timeout(10_000) }).then(
    ({ ok, status }) =>
      ok ? 'Queued.' : `Not retried: ${status === 503 ? 'Redis is unreachable' : `the dashboard answered ${status}`}.`,
    () => 'The dashboard did not answer.',
  );
  retries.set(retryKey(failure), outcome);
}
