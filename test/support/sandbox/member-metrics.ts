import { expect } from 'vitest';
import { PORTS } from '../../../tools/sandbox/network.ts';
import { sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { FIRST_SLOT } from '../../../tools/sandbox/supervisor/workers.ts';

/** The members of this cluster whose WAL syncs the workers report. One that two workers report is listed twice. */
async function reportedMembers(sandbox, { key }) {
  const { hostname } = new URL(sandboxEnv(sandbox.dir).QUORATE_DASHBOARD_URL);
  const scrape = async (_, index) => {
    const url = `http://${hostname}:${PORTS.metrics + FIRST_SLOT + index}/metrics`;
    return (await fetch(url, { signal: AbortSignal.timeout(10_000) })).text();
  };
  const text = (await Promise.all(sandbox.pids('worker').map(scrape))).join('');
  const labels = `namespace="${key.namespace}",cluster="${key.name}",member="(\\w+)"`;
  const series = new RegExp(`^quorate_etcd_member_wal_fsync_duration_seconds_count\\{${labels}.* [1-9]`, 'gm');
  return [...text.matchAll(series)].map(([, id]) => id).sort();
}

/** By default, exactly the members in the EtcdCluster's status must be reported. */
export async function expectMemberMetrics(sandbox, cluster, members?) {
  const ids = (members ?? (await cluster.get('etcd')).status.members).map(({ id }) => id).sort();
  await expect.poll(() => reportedMembers(sandbox, cluster), { timeout: 60_000, interval: 500 }).toEqual(ids);
}
