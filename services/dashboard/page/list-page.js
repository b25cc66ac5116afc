import { h, table } from './dom.js';
import { byName, counted, relative, since, versionsOf, words } from './format.js';
import { badge, emptyState, icon, memberDots, TONES } from './icons.js';
import { nowOf } from './model.js';
import { clusterLink } from './route.js';

/** @import { State } from '../../../functions/view/cluster-view.ts' */
/** @import { Row } from '../messages.ts' */
/** @import { Model } from './model.js' */
/** @import { ComponentChild, VNode } from './preact.js' */

const PAGE = 100;
const STATES = /** @type {State[]} */ (Object.keys(TONES));
const COLUMNS = ['Cluster', 'State', 'Now', 'Kubernetes', 'etcd', 'Can lose', 'Last backup'];
const MODE_WORDS = { stacked: 'stacked', managed: 'external', unmanaged: 'external, not managed' };

/** @type {(model: Model) => ComponentChild[]} */
export function listPage(model) {
  const { rows, route, pulse } = model;
  const terms = route.query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [...rows.values()].filter((row) => matches(row, terms));
  const shown = found
    .filter((row) => !route.state || isIn(row, route.state))
    .sort((a, b) => a.rank - b.rank || byName(a.namespace, b.namespace) || byName(a.name, b.name));
  const input = { type: 'search', value: route.query, 'aria-label': 'Filter clusters', spellcheck: false };
  return [
    h(
      'div.heading',
      {},
      h('h1', { tabindex: -1 }, 'Clusters'),
      h(
        'label.search',
        {},
        icon('search'),
        h('input', { ...input, placeholder: 'Name, version or reason' }),
        h('kbd', {}, '/'),
      ),
    ),
    pulse?.loaded && stateFilters(found, route.state),
    h('section.card', {}, list(model, shown)),
  ];
}

/** @type {(row: Row, state: string) => boolean} */
const isIn = (row, state) => row.state === state || row.also?.state === state;

/** @type {(row: Row, terms: string[]) => boolean} */
function matches({ key, state, reason = '', summary, also, mode, apiServers, members }, terms) {
  if (terms.length === 0) return true;
  const versions = versionsOf([...apiServers, ...members]);
  const text = [
    key,
    state,
    reason,
    words(reason),
    summary,
    also?.state,
    also?.summary,
    MODE_WORDS[mode],
    ...versions,
  ].join(' ');
  return terms.every((term) => text.toLowerCase().includes(term));
}

/** @type {(rows: Row[], chosen: string) => VNode} */
function stateFilters(rows, chosen) {
  /** @type {(state: State | '', count: number) => VNode} */
  const tile = (state, count) =>
    h(
      'button.tile',
      {
        'data-action': 'state',
        'data-value': state === chosen ? '' : state,
        'data-tone': state && count > 0 ? TONES[state] : 'plain',
        'aria-pressed': String(state === chosen),
      },
      h('span', {}, state && icon(state), state || 'All'),
      ' ',
      h(count > 0 ? 'b' : 'b.faint', {}, count.toLocaleString('en')),
    );
  const tiles = STATES.map((state) => tile(state, rows.filter((row) => isIn(row, state)).length));
  return h('div.state-filters', { role: 'group', 'aria-label': 'Filter by state' }, tile('', rows.length), tiles);
}

/** @type {(model: Model, shown: Row[]) => ComponentChild} */
function list(model, shown) {
  const { pulse, lost, rows, pages, failures } = model;
  if (!pulse?.loaded) return emptyState(lost || pulse?.stale ? 'Nothing to show yet' : 'Loading…');
  if (rows.size === 0)
    return emptyState(
      'No clusters yet',
      'Apply a ControlPlane or an EtcdCluster, and it appears here. In the sandbox, run this in Quorate’s directory:',
      'kubectl apply -f deploy/examples/external-etcd.yaml',
    );
  if (shown.length === 0) return emptyState('No cluster matches', 'Try fewer words, or another state.');
  const failed = Map.groupBy(failures, ({ cluster }) => cluster);
  const page = shown.slice(0, pages * PAGE);
  const body = page.map((row) => tableRow(row, failed.get(row.key)?.length ?? 0, nowOf(model)));
  return [
    table('table.clusters', COLUMNS, body),
    page.length < shown.length &&
      h(
        'footer',
        {},
        `${page.length} of ${counted(shown.length, 'cluster')}`,
        h('button.button', { 'data-action': 'more' }, 'Show more'),
      ),
  ];
}

/** @type {(main: ComponentChild, ...details: ComponentChild[]) => VNode} */
const cell = (main, ...details) =>
  h(
    'td',
    {},
    h('div', {}, main || h('span.faint', {}, '–')),
    details.map((detail) => detail && h('small', {}, detail)),
  );

/** @type {(row: Row, failures: number, now: number) => VNode} */
function tableRow(row, failures, now) {
  const { key, name, namespace, state, reason, summary, also, controlPlane, members, quorum, lastBackup } = row;
  const doing = [
    reason && words(reason),
    row.since && h('span.muted', {}, ` · ${since(row.since, now)}`),
    failures > 0 && h('span.tag', {}, counted(failures, 'failed step')),
  ].filter(Boolean);
  const etcd = [versionsOf(members).join(', '), row.mode === 'stacked' && 'stacked'].filter(Boolean).join(' · ');
  return h(
    'tr',
    { 'data-key': key },
    cell(h('a', { href: clusterLink(row), title: [key, summary].join('\n').trim() }, name), namespace),
    cell([badge(state), also && badge(also.state)]),
    cell(doing.length > 0 && doing, summary, also?.summary),
    cell(
      versionsOf(row.apiServers).join(', '),
      controlPlane && `${controlPlane.ready} of ${controlPlane.desired} ready`,
    ),
    cell(members.length > 0 && memberDots(members), row.mode === 'unmanaged' ? 'not managed' : etcd),
    cell(quorum && tolerance(quorum.tolerates)),
    cell(lastBackup && relative(lastBackup.takenAt, now)),
  );
}

/** @type {(tolerates: number) => ComponentChild} */
function tolerance(tolerates) {
  if (tolerates > 0) return counted(tolerates, 'member');
  return h('span.toned', { 'data-tone': tolerates < 0 ? 'bad' : 'warn' }, tolerates < 0 ? 'Quorum lost' : 'None');
}
