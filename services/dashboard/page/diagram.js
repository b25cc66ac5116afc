import { h } from './dom.js';
import { bytes, byName } from './format.js';
import { emptyState, icon } from './icons.js';

/** @import { ApiServerView, ClusterView, MachineView, MemberView } from '../../../functions/view/cluster-view.ts' */
/** @import { ComponentChild, VNode } from './preact.js' */

/**
 * @typedef {object} Card
 * @property {string} key
 * @property {string} name
 * @property {ComponentChild[]} role
 * @property {string} tone
 * @property {(string | undefined | false)[]} details
 * @property {ComponentChild[]} [tags]
 * @property {boolean} [joining]
 * @property {boolean} [leaving]
 * @property {string[]} [uses] The keys of cards in the lower row.
 * @property {string} [usesText] Says in words what the lines show, for a screen reader and a phone.
 */

const PHASE_TONES = { Starting: 'busy', Ready: 'good', Unready: 'bad', Unknown: 'plain', Deleting: 'plain' };

/** @type {(view: ClusterView, highlighted: string | undefined) => VNode} */
export function diagram(view, highlighted) {
  const lower = etcdCards(view).sort((a, b) => byName(a.name, b.name));
  const upper = view.apiServers.map((server) => serverCard(server, lower));
  const slots = Math.max(upper.length, lower.length);
  /** @type {(label: string, cards: Card[]) => VNode} */
  const row = (label, cards) =>
    h(
      'ul.tier',
      { 'aria-label': label },
      cards.length > 0 ? cards.map((card) => node(card, view)) : h('li.none', {}, 'None'),
    );
  const stage = h(
    'div.stage',
    { style: { '--slots': slots } },
    h('h3', {}, 'API servers'),
    row('API servers', upper),
    lines(upper, lower, highlighted),
    row('etcd members', lower),
    h('h3', {}, 'etcd members', view.access === 'PortForward' && ', which Quorate reaches through the API'),
  );
  const legend = h(
    'p.legend',
    { 'aria-hidden': 'true' },
    h('span', {}, h('i'), 'uses'),
    h('span', {}, h('i.leaving'), 'uses a retiring member'),
  );
  return h(
    'section.diagram.card',
    {},
    h('header', {}, h('h2', {}, 'Machines'), legend),
    slots > 0 ? h('div.canvas', {}, stage) : emptyState('No machines yet'),
  );
}

/** @type {(view: ClusterView) => Card[]} */
function etcdCards({ members, machinesWithoutMember, apiServers, mode, quotaBytes }) {
  if (mode !== 'unmanaged')
    return [...members.map((member) => memberCard(member, quotaBytes)), ...machinesWithoutMember.map(machineCard)];
  return [...new Set(apiServers.flatMap(({ endpoints = [] }) => endpoints))].map((endpoint) => ({
    key: endpoint,
    name: endpoint.replace(/^https?:\/\//, ''),
    role: [icon('server'), 'External'],
    tone: 'plain',
    details: ['Not managed by Quorate'],
  }));
}

/** @type {(server: ApiServerView, lower: Card[]) => Card} */
function serverCard({ name, phase, version, zone, outdated, uses, endpoints = [], forwarder }, lower) {
  const isBehind = forwarder?.acknowledged === false;
  const used = lower.filter(({ key }) => uses?.includes(key) || endpoints.includes(key));
  return {
    key: `server ${name}`,
    name,
    role: [icon(phase === 'Unready' ? 'Down' : phase === 'Starting' ? 'Working' : 'server'), phase],
    tone: PHASE_TONES[phase],
    details: [
      [version, zone].filter(Boolean).join(' · '),
      !uses && 'Endpoints unknown',
      forwarder && 'Stable endpoints',
    ],
    tags: [
      // It is normal that a machine has not acknowledged while it boots.
      isBehind && h('span.tag', { 'data-tone': phase === 'Starting' ? undefined : 'warn' }, 'Unacknowledged'),
      outdated && h('span.tag', {}, 'Outdated'),
    ],
    joining: phase === 'Starting',
    leaving: phase === 'Deleting',
    uses: used.map(({ key }) => key),
    usesText:
      used.length > 0 ? `${isBehind ? 'May use' : 'Uses'} ${used.map((card) => card.name).join(', ')}` : undefined,
  };
}

/** @type {(member: MemberView, quotaBytes: number | undefined) => Card} */
function memberCard(
  { id, name, role, healthy, unknown, retiring, outdated, version, zone, lag, sizeBytes },
  quotaBytes,
) {
  const isUnhealthy = !healthy && !unknown && role !== 'Learner';
  const isFull = sizeBytes !== undefined && quotaBytes !== undefined && quotaBytes > 0 && sizeBytes > quotaBytes / 2;
  const size = sizeBytes !== undefined && bytes(sizeBytes);
  return {
    key: id,
    name,
    role: [icon(role), role],
    tone: isUnhealthy ? 'bad' : { Leader: 'lead', Follower: 'good', Learner: 'busy' }[role],
    details: [
      [version, zone].filter(Boolean).join(' · '),
      [size, lag !== undefined && `lag ${lag.toLocaleString('en')}`].filter(Boolean).join(' · '),
      isFull && `${Math.round((100 * sizeBytes) / quotaBytes)}% of the quota`,
    ],
    tags: [
      isUnhealthy && h('span.tag', { 'data-tone': 'bad' }, icon('Down'), 'Unhealthy'),
      !healthy && !isUnhealthy && h('span.tag', {}, unknown ? 'Unreachable' : 'No answer yet'),
      retiring && h('span.tag', { 'data-tone': 'warn' }, icon('retiring'), 'Retiring'),
      outdated && !retiring && h('span.tag', {}, 'Outdated'),
    ],
    joining: role === 'Learner',
    leaving: retiring,
  };
}

/** @type {(machine: MachineView) => Card} */
function machineCard({ name, phase, zone }) {
  const card = { key: `machine ${name}`, name, tone: 'plain', details: [zone, 'No member seen'] };
  if (phase === 'Starting') return { ...card, role: [icon('Working'), phase], joining: true };
  if (phase === 'Deleting') return { ...card, role: [icon('server'), phase], leaving: true };
  const details = [zone, 'No member answers'];
  return phase === 'Unknown'
    ? { ...card, details, role: [icon('server'), 'Unreachable'] }
    : { ...card, details, role: [icon('Down'), 'Unhealthy'], tone: 'bad' };
}

/** @type {(card: Card, view: ClusterView) => VNode} */
function node({ key, name, role, tone, details, tags, joining, leaving, usesText }, view) {
  // The end of a long name is the part that tells machines apart.
  const short =
    name.length > 15 && name.startsWith(`${view.name}-`)
      ? `…${name.slice(view.name.length).replace(/^-[0-9a-f]{8}(?=-)/, '')}`
      : name;
  return h(
    `li.node${joining ? '.joining' : ''}${leaving ? '.leaving' : ''}`,
    { 'data-key': key, 'data-tone': tone, tabindex: 0, title: name },
    h('span.role', {}, role),
    h('strong', {}, short),
    details.map((detail) => detail && h('small', {}, detail)),
    h('div.tags', {}, tags),
    usesText && h('span.uses', {}, usesText),
  );
}

/**
 * Both rows are centred on slots of one width, so a card's place follows from its index, and nothing is measured.
 *
 * @type {(upper: Card[], lower: Card[], highlighted: string | undefined) => VNode}
 */
function lines(upper, lower, highlighted) {
  const slots = Math.max(upper.length, lower.length);
  /** @type {(card: Card, row: Card[]) => string} */
  const x = (card, row) => ((100 * (row.indexOf(card) + 0.5 + (slots - row.length) / 2)) / slots).toFixed(2);
  const paths = upper.flatMap((server) =>
    lower
      .filter(({ key }) => server.uses?.includes(key))
      .map((member) => {
        const [from, to] = [x(server, upper), x(member, lower)];
        return h(member.leaving ? 'path.line.leaving' : 'path.line', {
          d: `M${from} 0C${from} 55 ${to} 45 ${to} 100`,
          'data-key': `${server.name} ${member.name}`,
          'data-faded': highlighted === undefined || [server.key, member.key].includes(highlighted) ? undefined : '',
        });
      }),
  );
  return h('svg.lines', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, paths);
}
