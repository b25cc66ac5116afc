import { h } from './dom.js';
import { since, words } from './format.js';
import { icon, TONES } from './icons.js';

/** @import { ClusterView, State, WaitView } from '../../../functions/view/cluster-view.ts' */
/** @import { ComponentChild, VNode } from './preact.js' */

/** @type {Record<WaitView['needs'], State>} */
const STATE_BY_NEED = { person: 'Blocked', pause: 'Paused', turn: 'Waiting', time: 'Working' };

/** @type {(view: ClusterView, now: number) => VNode} */
export function waits(view, now) {
  const { state, summary } = view;
  const items = [
    ...view.waits.map((wait) => item(STATE_BY_NEED[wait.needs], wait, now)),
    ...view.warnings.map((warning) => item('Warning', warning, now)),
  ];
  const isRepeated = [...view.waits, ...view.warnings].some(({ message, reason }) => (message || reason) === summary);
  const overall = { reason: state, message: summary || 'It matches its spec, and nothing is left to do.' };
  return h(
    'section.now.card',
    {},
    h('header', {}, h('h2', {}, 'Now')),
    h('ul', {}, !isRepeated && item(state, overall, now), items),
  );
}

/** @type {(state: State, wait: Partial<WaitView> & { reason: string }, now: number) => VNode} */
function item(state, { kind, name, reason, message, since: start, remedy }, now) {
  return h(
    'li',
    { 'data-tone': TONES[state] },
    h(
      'h3',
      {},
      icon(state),
      h('span', {}, words(reason)),
      start && h('time', { datetime: start, title: `Since ${start}` }, `for ${since(start, now)}`),
    ),
    kind && h('small', {}, `${kind} ${name}`),
    message && h('p', {}, message),
    remedy && h('p.remedy', {}, withCode(remedy)),
  );
}

/** @type {(text: string) => ComponentChild[]} */
const withCode = (text) => text.split('`').map((part, index) => (index % 2 === 1 ? h('code', {}, part) : part));

/** @type {(view: ClusterView, now: number) => ComponentChild} */
export function recovery({ recovery: offer }, now) {
  if (!offer) return undefined;
  const choices = offer.choices.map(({ member, backup, time, revision, loses }) =>
    h(
      'li',
      {},
      h(
        'div',
        {},
        h(
          'h3',
          {},
          member ? `From member ${member}` : time ? `From the log of changes, to ${time}` : `From the backup ${backup}`,
          h('span.muted', {}, ` · revision ${revision}`),
        ),
        h('p', {}, loses),
      ),
    ),
  );
  const advice =
    choices.length > 0
      ? 'If the members are lost for good, `quorate restore` can start from one of these, best first.'
      : 'There is no surviving member or backup to restore from.';
  return h(
    'section.recovery.card',
    {},
    h('header', {}, h('h2', {}, `No quorum for ${since(offer.since, now)}`), h('p', {}, withCode(advice))),
    h('ol.entries', {}, choices),
  );
}
