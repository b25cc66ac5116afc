import { h, table } from './dom.js';
import { clock, counted, exactSpan, span, utc, words } from './format.js';
import { emptyState, icon } from './icons.js';

/** @import { StepView } from '../../../functions/view/timeline.ts' */
/** @import { Model } from './model.js' */
/** @import { ComponentChild, VNode } from './preact.js' */

const PAGE = 30;
// A longer gap means that the cluster was idle, and its bar would dwarf the others.
const LONGEST_BAR_MS = 30 * 60_000;
const COLUMNS = ['Time', 'For', 'Step', 'Waited before', 'Took'];

/** @type {(model: Model) => VNode} */
export function timeline(model) {
  const error = model.timeline?.error;
  const note = error
    ? h('p.toned', { 'data-tone': 'bad' }, `Events can’t be read: ${error}`)
    : h('p', {}, 'Newest first');
  return h('section.steps.card', {}, h('header', {}, h('h2', {}, 'Steps'), note), list(model));
}

/** @type {(model: Model) => ComponentChild} */
function list({ timeline: { steps, loaded, error } = { steps: [], loaded: false }, pages }) {
  if (steps.length === 0 && !loaded) return !error && emptyState('Loading…');
  if (steps.length === 0)
    return emptyState('No recent steps', 'Steps are read from Events, which usually last an hour.');
  const page = steps.slice(0, pages * PAGE);
  const longest = Math.max(1000, ...page.map(({ waitedMs = 0 }) => waitedMs).filter((ms) => ms <= LONGEST_BAR_MS));
  return [
    table(
      'table.timeline',
      COLUMNS,
      page.map((step) => tableRow(step, longest)),
    ),
    page.length < steps.length &&
      h(
        'footer',
        {},
        `${page.length} of ${counted(steps.length, 'step')}`,
        h('button.button', { 'data-action': 'more' }, 'Show more'),
      ),
  ];
}

/** @type {(step: StepView, longest: number) => VNode} */
function tableRow({ id, at, kind, reason, message, failed, durationMs, waitedMs }, longest) {
  return h(
    'tr',
    { 'data-key': id },
    h('td', {}, h('time', { datetime: at, title: utc(at) }, clock(at))),
    h('td', {}, kind === 'EtcdCluster' ? 'etcd' : 'Control plane'),
    h(
      'td',
      {},
      h('b.toned', { 'data-tone': failed ? 'bad' : undefined }, failed && icon('Down'), words(reason)),
      ' ',
      h('span', {}, message),
    ),
    h('td', {}, waitedMs !== undefined && gap(waitedMs, longest)),
    h('td', {}, durationMs === undefined ? '–' : exactSpan(durationMs)),
  );
}

/** @type {(ms: number, longest: number) => VNode} */
function gap(ms, longest) {
  if (ms > LONGEST_BAR_MS) return h('div.gap', {}, span(ms));
  return h('div.gap', {}, h('i', { style: { '--share': (ms / longest).toFixed(3) } }), exactSpan(ms));
}
