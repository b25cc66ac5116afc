import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import type { SandboxCluster } from './cluster.ts';
import { runningVersions, watchLeader } from './probes.ts';
import type { Versions } from './versions.ts';
import { webProblemsIn, watchWeb, type WebReport } from './web.ts';
import { startWriter, type WriteReport } from './writer.ts';

export interface UpgradeReport extends WriteReport {
  /** The time from the apply until the EtcdCluster and the ControlPlane are both settled. */
  seconds: number;
  leaderChanges: number[];
  running: Awaited<ReturnType<typeof runningVersions>>;
  web?: WebReport;
}

export const SETTLE_TIMEOUT_MS = 5 * 60_000;
export const EXAMPLE = 'deploy/examples/external-etcd.yaml';
export const REAL_EXAMPLE = 'deploy/examples/real-machines/external-etcd.yaml';

const EXAMPLE_REPLICAS = 3;
const NEAR_LEADER_CHANGE_MS = 1000;

/** `etcdRollout` is a value for the EtcdCluster's `spec.rollout`. */
export function exampleAt({ etcd, kubernetes }: Versions, example = EXAMPLE, etcdRollout?: object): string {
  const documents = parseAllDocuments(readFileSync(new URL(`../../../${example}`, import.meta.url), 'utf8'));
  for (const document of documents) {
    if (document.get('kind') === 'EtcdCluster') {
      document.setIn(['spec', 'version'], etcd);
      if (etcdRollout) document.setIn(['spec', 'rollout'], etcdRollout);
    }
    if (document.get('kind') === 'ControlPlane') document.setIn(['spec', 'version'], kubernetes);
  }
  return documents.map((document) => document.toString({ directives: true })).join('');
}

/**
 * Runs `change`, which returns once the cluster has settled, while a client keeps writing. With `webUrl`,
 * another client keeps asking that Service.
 */
export async function measure(
  cluster: SandboxCluster,
  change: () => Promise<void>,
  webUrl?: string,
): Promise<UpgradeReport> {
  const stopAsking = webUrl === undefined ? undefined : await watchWeb(cluster, webUrl);
  const stopWatching = await watchLeader(cluster);
  const stopWriting = startWriter(await cluster.kubeconfig());
  const started = performance.now();
  try {
    await change();
  } catch (error) {
    await Promise.allSettled([stopWatching(), stopWriting(), stopAsking?.()]);
    throw error;
  }
  const seconds = (performance.now() - started) / 1000;
  const [leaderChanges, writes, web] = await Promise.all([stopWatching(), stopWriting(), stopAsking?.()]);
  return { ...writes, seconds, leaderChanges, web, running: await runningVersions(cluster) };
}

/** etcd may drop a proposal while its leader changes. A write that fails at any other time is unexpected. */
export function unexpectedFailures({ failures, leaderChanges }: UpgradeReport): WriteReport['failures'] {
  return failures.filter(({ at }) => !leaderChanges.some((change) => Math.abs(at - change) <= NEAR_LEADER_CHANGE_MS));
}

/** What went wrong in an upgrade of the example, if anything did. */
export function problemsIn(report: UpgradeReport, wanted: Versions): string[] {
  const { acknowledged, lost, leaderChanges, running, web } = report;
  const plain = (version: string): string => version.replace(/^v/, '').replace(/[-+].*/, '');
  const stale = (['etcd', 'kubernetes'] as const).flatMap((program) =>
    Object.entries(running[program]).filter(([, version]) => plain(version) !== plain(wanted[program])),
  );
  const short = Object.entries(running).filter(([, versions]) => Object.keys(versions).length !== EXAMPLE_REPLICAS);
  return [
    ...short.map(
      ([program, versions]) => `${Object.keys(versions).length} ${program} processes run, not ${EXAMPLE_REPLICAS}.`,
    ),
    ...(acknowledged === 0 ? ['No write was acknowledged.'] : []),
    ...(lost.length > 0 ? [`Acknowledged writes were lost: ${lost.join(', ')}.`] : []),
    ...(leaderChanges.length > 1 ? [`The leader changed ${leaderChanges.length} times, where once is enough.`] : []),
    ...unexpectedFailures(report).map(({ error }) => `A write failed: ${error}.`),
    ...stale.map(([machine, version]) => `${machine} runs ${version}.`),
    ...(web ? webProblemsIn(web) : []),
  ];
}

export function summarize(report: UpgradeReport): string {
  const { seconds, acknowledged, failures, lost, leaderChanges, running, web } = report;
  const list = (versions: Record<string, string>): string =>
    Object.entries(versions)
      .map(([machine, version]) => `${machine} ${version}`)
      .join(', ');
  const rows = {
    Time: `${seconds.toFixed(1)} s`,
    'Writes acknowledged': acknowledged,
    'Writes failed': failures.length,
    'Writes lost': lost.length,
    'Slowest write': `${report.slowestMs} ms`,
    'Leader changes': leaderChanges.length,
    'etcd reports': list(running.etcd),
    'API servers report': list(running.kubernetes),
    ...(web && {
      'The Pod answered': `${web.answers} of ${web.answers + web.failures.length} requests`,
      'The Pod restarted': `${web.containers.length - 1} times`,
    }),
  };
  return Object.entries(rows)
    .map(([label, value]) => `  ${label.padEnd(21)}${value}`)
    .join('\n');
}
