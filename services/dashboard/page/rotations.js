import { h, table } from './dom.js';

/** @import { ClusterView, RotationView } from '../../../functions/view/cluster-view.ts' */
/** @import { VNode } from './preact.js' */

/** @type {(view: ClusterView) => VNode | false} */
export function rotations(view) {
  const rows = view.rotations.filter(({ phase }) => phase !== 'Complete').map(row);
  return (
    rows.length > 0 &&
    h(
      'section.rotations.card',
      {},
      h('header', {}, h('h2', {}, 'Rotations')),
      table('table', ['Key', 'Phase', 'Still to be replaced'], rows),
    )
  );
}

/** @type {(rotation: RotationView) => VNode} */
function row({ key, title, phase, phases, message, waitingFor }) {
  const reached = phases.indexOf(phase);
  const tags = phases.map((each, index) => {
    const tone = index < reached ? 'good' : index === reached ? 'busy' : 'plain';
    return h('span.tag', { 'data-tone': tone, 'aria-current': index === reached ? 'step' : undefined }, each);
  });
  return h(
    'tr',
    { 'data-key': key },
    h('td', {}, title),
    h('td', {}, h('div.phases', {}, tags), h('small', {}, message)),
    h('td', {}, waitingFor?.join(', ') ?? '–'),
  );
}
