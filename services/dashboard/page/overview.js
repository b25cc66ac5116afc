import { h } from './dom.js';
import { counted, relative, versionsOf } from './format.js';

/** @import { ClusterView, OwnerView } from '../../../functions/view/cluster-view.ts' */
/** @import { VNode } from './preact.js' */

/** @typedef {{ value: string, detail?: string, tone?: string }} Item */

/** @type {(view: ClusterView, now: number, observedAt?: number) => VNode} */
export function overview(view, now, observedAt) {
  const { controlPlane, etcd, mode, lastBackup } = view;
  const outside =
    mode === 'stacked'
      ? { value: 'Stacked', detail: 'On the API servers’ machines' }
      : { value: mode === 'unmanaged' ? 'External' : 'Missing', detail: 'No EtcdCluster' };
  /** @type {Record<string, Item>} */
  const all = {
    'Can lose': tolerance(view, now, observedAt),
    Kubernetes: controlPlane ? rollout(controlPlane, view.apiServers) : { value: 'None', detail: 'No control plane' },
    etcd: etcd ? rollout(etcd, view.members) : outside,
    'Last backup': lastBackup
      ? { value: relative(lastBackup.takenAt, now), detail: lastBackup.name }
      : { value: 'None', detail: 'No verified backup' },
    'Next certificate expires': expiry(view, now),
  };
  const items = Object.entries(all).map(([label, { value, detail, tone }]) =>
    h(
      'div',
      {},
      h('dt', {}, label),
      h('dd.toned', { 'data-tone': tone }, value),
      h('dd.detail', { title: detail }, detail),
    ),
  );
  return h('dl.overview.card', {}, items);
}

/** @type {(view: ClusterView, now: number, observedAt?: number) => Item} */
function tolerance({ quorum, stale }, now, observedAt) {
  if (stale) return { value: 'Unknown', detail: `Last checked ${relative(stale.since, now)}`, tone: 'warn' };
  if (!quorum) return { value: 'Unknown', detail: 'No member has been seen' };
  const { tolerates, healthy, voters } = quorum;
  const age = observedAt === undefined ? '' : `, ${relative(new Date(Math.min(observedAt, now)).toISOString(), now)}`;
  const detail = `${healthy} of ${counted(voters, 'voter')} healthy${age}`;
  if (tolerates < 0) return { value: 'Quorum lost', detail, tone: 'bad' };
  return tolerates === 0
    ? { value: 'No member', detail, tone: 'warn' }
    : { value: counted(tolerates, 'member'), detail };
}

/** @type {(owner: OwnerView, running: { version?: string }[]) => Item} */
function rollout({ version, desired, existing, ready, upToDate }, running) {
  const detail = upToDate < existing ? `${upToDate} of ${desired} up to date` : `${ready} of ${desired} ready`;
  const other = versionsOf(running).find((each) => each.replace(/^v/, '') !== version.replace(/^v/, ''));
  return { value: other ? `${other} → ${version}` : version, detail };
}

/** @type {(view: ClusterView, now: number) => Item} */
function expiry({ nextCertificate }, now) {
  if (!nextCertificate) return { value: 'Unknown', detail: 'None is reported' };
  const { name: detail, expiresAt } = nextCertificate;
  return { value: relative(expiresAt, now), detail, tone: Date.parse(expiresAt) > now ? undefined : 'bad' };
}
