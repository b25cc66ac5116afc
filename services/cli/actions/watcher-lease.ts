import type { Staleness } from '../../../functions/status/staleness.ts';
import type { KubeApi } from '../../../lib/kube/api.ts';
import { LEASES } from '../../../lib/kube/lease.ts';
import { timestamp } from '../../../lib/kube/objects.ts';

// The chart's names.
const LEASE = { namespace: 'quorate-system', name: 'quorate-watcher' };
// This leaves time for a standby to take over, and for a clock that is a little off.
const MARGIN_MS = 45_000;

/**
 * It is the watcher that marks a status as stale, so no status can be trusted while no watcher renews its Lease. This
 * gives nothing if there is no such Lease, or the user may not read it.
 */
export async function missingWatcher(kube: KubeApi, now = Date.now()): Promise<Staleness | undefined> {
  const fieldSelector = `metadata.name=${LEASE.name}`;
  const leases = await kube
    .list(LEASES, { fieldSelector })
    .catch(() => kube.list(LEASES, { fieldSelector, namespace: LEASE.namespace }))
    .catch(() => []);
  const renewals = leases.map(({ spec }) => ({
    at: Date.parse(spec?.renewTime ?? '') || 0,
    lastsMs: (spec?.leaseDurationSeconds ?? 0) * 1000 + MARGIN_MS,
  }));
  if (renewals.length === 0 || renewals.some(({ at, lastsMs }) => now < at + lastsMs)) return undefined;
  const since = timestamp(Math.max(...renewals.map(({ at }) => at)));
  const message = `No Quorate watcher has run since ${since}, so its health may not have been checked since then. Look at Quorate's Pods.`;
  return { reason: 'NoWatcher', message, since };
}
