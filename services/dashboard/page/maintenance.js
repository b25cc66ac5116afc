import { h, table } from './dom.js';
import { bytes, counted, relative, timeRange, utc } from './format.js';
import { emptyState } from './icons.js';

/** @import { BackupView } from '../../../functions/view/backups.ts' */
/** @import { ClusterView } from '../../../functions/view/cluster-view.ts' */
/** @import { Model } from './model.js' */
/** @import { ComponentChild, VNode } from './preact.js' */

const FIRST_ROWS = 5;
const TONES = { Running: 'busy', Verified: 'good', Failed: 'bad', Expired: 'plain' };

/** @type {(model: Model, view: ClusterView, now: number) => VNode} */
export function maintenance({ backups, expanded }, view, now) {
  /** @type {(title: string, columns: string[], rows: VNode[], empty: ComponentChild, error?: string) => VNode} */
  const card = (title, columns, rows, empty, error) => {
    const shown = expanded.includes(title) ? rows : rows.slice(0, FIRST_ROWS);
    const note = error && h('p.toned', { 'data-tone': 'bad' }, `They can’t be read: ${error}`);
    const button = h('button.button', { 'data-action': 'expand', 'data-value': title }, 'Show all');
    return h(
      `section.${title.toLowerCase()}.card`,
      {},
      h('header', {}, h('h2', {}, title), note),
      rows.length > 0 ? table('table', columns, shown) : !error && empty,
      shown.length < rows.length &&
        h('footer', {}, `${shown.length} of ${counted(rows.length, title.toLowerCase().slice(0, -1))}`, button),
    );
  };
  const noBackups = backups?.loaded
    ? emptyState('No backups', 'Set spec.backup on the EtcdCluster, or on a ControlPlane with stacked etcd.')
    : emptyState('Loading…');
  const backupRows = backups?.items.map((backup) => backupRow(backup, now)) ?? [];
  const rangeRows = (view.restorable ?? []).toReversed().map((range) => {
    const gap = range.endedBecause && h('small', {}, `A gap follows, because ${range.endedBecause}.`);
    return h('tr', {}, h('td', {}, timeRange(range), gap));
  });
  const certificateRows = view.certificates.map(({ name, expiresAt }) => {
    const tone = Date.parse(expiresAt) > now ? undefined : 'bad';
    return h('tr', {}, h('td', {}, name), h('td.toned', { 'data-tone': tone }, time(expiresAt, now)));
  });
  return h(
    'div.maintenance',
    {},
    card('Backups', ['Backup', 'Taken', 'Size'], backupRows, noBackups, backups?.error),
    rangeRows.length > 0 && card('Ranges', ['Times that can be restored'], rangeRows, undefined),
    card('Certificates', ['Certificate', 'Expires'], certificateRows, emptyState('None is reported yet')),
  );
}

/** @type {(backup: BackupView, now: number) => VNode} */
function backupRow({ name, phase, message, trigger, takenAt, sizeBytes }, now) {
  // A verified backup has a message if it could not be read back the last time.
  const tone = phase === 'Verified' && message ? 'warn' : phase && TONES[phase];
  const tag = h('span.tag', { 'data-tone': tone }, phase ?? 'Pending');
  return h(
    'tr',
    { 'data-key': name },
    h('td', {}, name, h('small', {}, tag, ` ${trigger ?? 'manual'}`), message && h('p.error', {}, message)),
    h('td', {}, time(takenAt, now)),
    h('td', {}, sizeBytes === undefined ? '–' : bytes(sizeBytes)),
  );
}

/** @type {(at: string | number, now: number) => VNode} */
const time = (at, now) => h('time', { datetime: utc(at), title: utc(at) }, relative(at, now));
