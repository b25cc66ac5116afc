import { h } from './dom.js';
import { clock } from './format.js';
import { icon } from './icons.js';

/** @import { Model } from './model.js' */
/** @import { VNode } from './preact.js' */

const QUEUE_PROBLEMS = {
  unreachable: ['Redis is unreachable.', 'Work may have stopped, and status with it. Failed steps can’t be retried.'],
  paused: ['The clusters queue is paused.', 'No step runs and no status is updated until it is resumed under Queues.'],
  'probes-paused': [
    'The probes queue is paused.',
    'A member that fails goes unnoticed until it is resumed under Queues.',
  ],
  'no-workers': ['No worker is connected.', 'No step runs, and each cluster shows what a worker last reported.'],
};

/** @type {(tone: string, texts: string[]) => VNode} */
const notice = (tone, [title, text]) =>
  h('div.notice', { 'data-tone': tone }, icon('Degraded'), h('p', {}, h('strong', {}, title), ' ', text));

/**
 * The reasons why the page may be out of date. None shows a running clock, which a screen reader would keep announcing.
 *
 * @type {(model: Model) => VNode[]}
 */
export function notices({ lost, signedOut, pulse, skew }) {
  if (lost) {
    const shown = pulse?.loaded ? `This is how things stood at ${clock(pulse.now - skew)}. ` : '';
    if (signedOut) return [notice('bad', ['You are signed out.', `${shown}Reload the page to sign in again.`])];
    return [notice('bad', ['No connection to the dashboard.', `${shown}Trying again…`])];
  }
  const { stale, loaded, queue } = pulse ?? {};
  const title =
    stale && loaded
      ? `Out of date: the dashboard’s watch has been failing since ${clock(stale.since - skew)}.`
      : 'The dashboard can’t read the clusters.';
  return [
    ...(stale ? [notice('bad', [title, stale.error])] : []),
    ...(queue ? [notice('warn', QUEUE_PROBLEMS[queue])] : []),
  ];
}

/** @type {(model: Model) => VNode} */
export function liveness({ lost, received, pulse, route, view, rows }) {
  /** @type {(tone: string, text: string) => VNode} */
  const light = (tone, text) => h('span.liveness', { 'data-tone': tone }, text);
  if (lost) return light('bad', 'Offline');
  if (pulse?.stale) return light('bad', 'Stale');
  if (view?.stale) return light('warn', 'Stale');
  if (!route.key && [...rows.values()].some(({ state }) => state === 'Stale')) return light('warn', 'Partly stale');
  // Status is not updated while no worker runs.
  if (pulse?.queue) return light('warn', 'May be stale');
  return received && pulse?.loaded ? light('good', 'Live') : light('plain', 'Connecting');
}
