import { h } from './dom.js';

/** @import { State } from '../../../functions/view/cluster-view.ts' */
/** @import { VNode } from './preact.js' */

const RING = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5';

/** Every state and role has a shape of its own, so that colour is never the only sign. */
const SHAPES = {
  Down: 'M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4',
  Stale: `${RING}M8 4.75V8l2.25 1.5`,
  Blocked: `${RING}M5 8h6`,
  Degraded: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01',
  Warning: `${RING}M8 4.75v3.75M8 11v.01`,
  Paused: `${RING}M6.4 5.75v4.5M9.6 5.75v4.5`,
  Waiting: 'M2.25 3.5h11.5v10.25H2.25zM2.25 7h11.5M5.25 1.75v3M10.75 1.75v3',
  Working: 'M13.75 8A5.75 5.75 0 1 1 12 3.9M12.5 1.5v2.75H9.75',
  Settled: `${RING}M5.25 8.25l1.9 1.9l3.6-4`,
  Leader: 'M2.75 12.5l-1-8l3.75 2.75L8 3l2.5 4.25l3.75-2.75l-1 8z',
  Follower: `${RING}M8 7a1 1 0 1 0 0 2a1 1 0 1 0 0-2`,
  Learner: 'M4 2h8M4 14h8M5 2v2.5L11 11.5V14M11 2v2.5L5 11.5V14',
  retiring: 'M7 2.5H3v11h4M7 8h7M11.25 5.25L14 8l-2.75 2.75',
  server: 'M2.25 2.75h11.5v4.25H2.25zM2.25 9h11.5v4.25H2.25zM4.75 4.9v.01M4.75 11.1v.01',
  search: 'M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 1 0 0-9.5M10.5 10.5L14 14',
  theme: `${RING}M8 1.75v12.5M8 5.5l3-3M8 9l5-5M8 12.5l6-6`,
};

/** @type {(name: keyof typeof SHAPES) => VNode} */
export const icon = (name) =>
  h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: SHAPES[name] }));

/** @type {Record<State, string>} */
export const TONES = {
  Down: 'bad',
  Stale: 'warn',
  Blocked: 'bad',
  Degraded: 'warn',
  Warning: 'warn',
  Paused: 'plain',
  Waiting: 'plain',
  Working: 'busy',
  Settled: 'good',
};

/** @type {(state: State) => VNode} */
export const badge = (state) => h('span.badge', { 'data-tone': TONES[state] }, icon(state), state);

/**
 * One dot for each member: a disc for a healthy voter, a ring for a learner, and a cross for a voter that is unhealthy.
 *
 * @type {(members: { role: string, healthy: boolean }[]) => VNode}
 */
export function memberDots(members) {
  const kinds = members.map(({ role, healthy }) =>
    role === 'Learner' ? 'learner' : healthy ? 'healthy' : 'unhealthy',
  );
  const label = [...Map.groupBy(kinds, (kind) => kind)].map(([kind, { length }]) => `${length} ${kind}`).join(', ');
  return h(
    'span.member-dots',
    { role: 'img', 'aria-label': label, title: label },
    kinds.map((kind) => h(`i.${kind}`)),
  );
}

/** @type {(title: string, text?: string, command?: string) => VNode} */
export const emptyState = (title, text, command) =>
  h('div.empty', {}, h('strong', {}, title), text && h('p', {}, text), command && h('code', {}, command));
