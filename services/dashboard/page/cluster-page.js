import { h } from './dom.js';
import { overview } from './overview.js';
import { failureList } from './failures.js';
import { badge, emptyState } from './icons.js';
import { maintenance } from './maintenance.js';
import { nowOf } from './model.js';
import { diagram } from './diagram.js';
import { rotations } from './rotations.js';
import { listLink } from './route.js';
import { timeline } from './timeline.js';
import { recovery, waits } from './waits.js';

/** @import { Model } from './model.js' */
/** @import { ComponentChild } from './preact.js' */

/** @type {(model: Model) => ComponentChild[]} */
export function clusterPage(model) {
  const { view, route, pulse, lost } = model;
  const [namespace, name = namespace] = route.key?.split(/\/(.*)/) ?? [];
  const heading = h(
    'div.heading',
    {},
    h('a.back', { href: listLink(model.filters) }, 'Clusters'),
    h('span.crumb', {}, namespace),
    h('h1', { tabindex: -1 }, name),
    view && badge(view.state),
  );
  if (!view) {
    const absent = emptyState('No such cluster', 'It has been deleted, or has no ControlPlane or EtcdCluster yet.');
    const waiting = emptyState(lost || pulse?.stale ? 'Nothing to show yet' : 'Loading…');
    return [heading, h('section.card', {}, pulse?.loaded ? absent : waiting)];
  }
  const now = nowOf(model);
  return [
    heading,
    overview(view, now, model.observedAt),
    recovery(view, now),
    h('div.split', {}, diagram(view, model.highlighted), waits(view, now)),
    rotations(view),
    failureList(model, now),
    maintenance(model, view, now),
    timeline(model),
  ];
}
