import { h } from './dom.js';
import { counted, since, span, versionsOf } from './format.js';

/** @import { ClusterView, OwnerView } from '../../../functions/view/cluster-view.ts' */

/** @typedef {{ value: string, detail?: string, tone?: string }} Fact */

/** @type {(view: ClusterView, now: number) => Element} */
export function facts(view, now) {
  const { controlPlane, etcd, mode, lastBackup } = view;
  const outside =
    mode === 'stacked'
      ? { value: 'Stacked', detail: 'On the API servers’ machines' }
      : { value: mode === 'unmanaged' ? 'External' : 'Missing', detail: 'No EtcdCluster' };
  /** @type {Record<string, Fact>} */
  const all = {
    'Can lose': tolerance(view),
    Kubernetes: controlPlane ? rollout(controlPlane, view.apiServers) : { value: 'None', detail: 'No control plane' },
    etcd: etcd ? rollout(etcd, view.members) : outside,
    'Last backup': lastBackup
      ? { value: `${since(lastBackup.takenAt, now)} ago`, detail: lastBackup.name }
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
  return h('dl.facts.card', {}, items);
}

/** @type {(view: ClusterView) => Fact} */
function tolerance({ quorum }) {
  if (!quorum) return { value: 'Unknown', detail: 'No member is in sight' };
  const { tolerates, healthy, voters } = quorum;
  const detail = `${healthy} of ${counted(voters, 'voter')} healthy`;
  if (tolerates < 0) return { value: 'Quorum lost', detail, tone: 'bad' };
  return tolerates === 0
    ? { value: 'No member', detail, tone: 'warn' }
    : { value: counted(tolerates, 'member'), detail };
}

/** @type {(owner: OwnerView, running: { version?: string }[]) => Fact} */
function rollout({ version, desired, existing, ready, upToDate }, running) {
  const detail = upToDate < existing ? `${upToDate} of ${desired} up to date` : `${ready} of ${desired} ready`;
  const other = versionsOf(running).find((each) => each.replace(/^v/, '') !== version.replace(/^v/, ''));
  return { value: other ? `${other} → ${version}` : version, detail };
}

/** @type {(view: ClusterView, now: number) => Fact} */
function expiry({ nextCertificate }, now) {
  if (!nextCertificate) return { value: 'Unknown', detail: 'None is reported' };
  const left = Date.parse(nextCertificate.expiresAt) - now;
  const detail = nextCertificate.name;
  return left > 0 ? { value: `in ${span(left)}`, detail } : { value: `${span(-left)} ago`, detail, tone: 'bad' };
}
