import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { HISTOGRAMS } from '../../lib/etcd/performance.ts';
import { cleanUp, directory, ROOT } from './processes.ts';
import { promtool } from './promtool.ts';

const RULES = join(ROOT, 'deploy/chart/monitoring/alerts.yaml');
const alerts = parse(readFileSync(RULES, 'utf8')).groups.flatMap(({ rules }) => rules);
const file = join(directory(), 'input.json');
afterAll(cleanUp);

const DAY = 86_400;
const CLUSTER = 'namespace="a",cluster="b"';
const PLANE = `${CLUSTER},kind="ControlPlane",name="b"`;
const SETTLED = `quorate_settled{${PLANE},reason="Settled"}`;
const UNSETTLED = `quorate_settled{${PLANE},reason="MachineBooting"}`;
const ETCD_MACHINES = `quorate_machines{${CLUSTER},kind="EtcdCluster",name="b",state="up_to_date"}`;
const WAITING = `quorate_rollout_waiting{${CLUSTER},kind="EtcdCluster",name="b",reason="WaitingForWindow"}`;
const MARGIN = `quorate_etcd_quorum_margin{${PLANE}}`;
const SICK = `quorate_etcd_members{${PLANE},role="voter",healthy="false"}`;
const EXPIRY = `quorate_certificate_expiry_timestamp_seconds{${CLUSTER},secret="b-ca"}`;
const KUBEADM_EXPIRY = `quorate_machine_certificate_expiry_timestamp_seconds{${CLUSTER},machine="b-1"}`;
const CHANGES = `quorate_changes_backed_up{${PLANE},reason="Current"}`;
const BACKUPS = `quorate_backups_healthy{${PLANE},reason="Verified"}`;
const SPACE = `quorate_space_available{${PLANE},reason="BelowQuota"}`;
const CA_KEY = `quorate_ca_key_protected{${PLANE},reason="Protected"}`;
const CERTIFICATES = `quorate_certificates_valid{${PLANE},reason="Valid"}`;
const CHOICES = `quorate_recovery_choices{${PLANE}}`;
const STALE = `quorate_status_stale{${CLUSTER}}`;
const OBSERVED = `quorate_last_observed_timestamp_seconds{${CLUSTER}}`;
const LEADER = 'quorate_watcher_leader';
const WORKER = 'quorate_build_info{component="worker"}';
const MEMBER = `${CLUSTER},member="1f",member_name="b-etcd-1"`;
const leaderChanges = (pod = 'x') => `quorate_etcd_member_leader_changes_total{${MEMBER},pod="${pod}"}`;

const LATENCIES = { walFsync: 'wal_fsync_duration', backendCommit: 'backend_commit_duration', peerRoundTrip: 'peer_round_trip' };
/** Of 100 operations a minute, `slow` take this many seconds, and the rest no time. */
const latency = (histogram, seconds, slow, { pod = 'x', values = (step) => `0+${step}x40` } = {}) =>
  Object.fromEntries(
    HISTOGRAMS[histogram].bounds.map((le) => [
      `quorate_etcd_member_${LATENCIES[histogram]}_seconds_bucket{${MEMBER},pod="${pod}",le="${le}"}`,
      values(Number(le) < seconds ? 100 - slow : 100),
    ]),
  );
const UNTIL_MOVE = { values: (step) => `0+${step}x33 stale` };
const AFTER_MOVE = { pod: 'y', values: (step) => `_x35 ${35 * step}+${step}x5` };

// One sample a minute for 40 minutes. A number stays as it is, and text is promtool's own notation.
const HEALTHY = {
  [LEADER]: 1,
  [WORKER]: 1,
  'quorate_build_info{component="webhook"}': 1,
  quorate_passes_total: '0+6x40',
  quorate_redis_connected: 1,
  quorate_watches_failing: 0,
  quorate_queue_wait_seconds_sum: '0+1x40',
  quorate_queue_wait_seconds_count: '0+6x40',
  'quorate_steps_total{step="add-learner",result="failed"}': 3,
  'quorate_admission_reviews_total{result="error"}': 1,
  'quorate_admission_reviews_total{result="refused"}': '0+1x40',
  quorate_webhook_certificate_expiry_timestamp_seconds: 30 * DAY,
  [SETTLED]: 1,
  [STALE]: 0,
  [OBSERVED]: '0+60x40',
  [ETCD_MACHINES]: 3,
  [`quorate_paused{${PLANE}}`]: 0,
  [`quorate_available{${PLANE}}`]: 1,
  [MARGIN]: 1,
  [SICK]: 0,
  [EXPIRY]: 180 * DAY,
  [`quorate_certificate_expiry_timestamp_seconds{${CLUSTER},secret="b-kubeconfig"}`]: 2 * DAY,
  [KUBEADM_EXPIRY]: 60 * DAY,
  [BACKUPS]: 1,
  [CHANGES]: 1,
  [SPACE]: 1,
  [CA_KEY]: 1,
  [CERTIFICATES]: 1,
  ...latency('walFsync', 0.2, 5),
  ...latency('backendCommit', 0.1, 5),
  ...latency('peerRoundTrip', 0.1, 5),
  [leaderChanges()]: 50,
};
const STALLED = { [SETTLED]: '_', [UNSETTLED]: 0 };
/** The condition is false instead, and its reasons take turns, a minute each. */
const failing = (series, ...reasons) => ({
  [series]: '_',
  ...Object.fromEntries(
    reasons.map((reason, turn) => [
      series.replace(/reason="\w+"/, `reason="${reason}"`),
      Array.from({ length: 41 }, (_, minute) => (minute % reasons.length === turn ? 0 : 'stale')).join(' '),
    ]),
  ),
});

const CASES: [string, object, string?][] = [
  ['all is well', {}],
  ['every process is gone', Object.fromEntries(Object.keys(HEALTHY).map((series) => [series, '_'])), 'QuorateDown'],
  ['no watcher leads', { [LEADER]: 0 }, 'QuorateDown'],
  ['the workers died', { [WORKER]: '1x10' }, 'QuorateDown'],
  ['the workers hang', { quorate_passes_total: 9 }, 'QuorateNotReconciling'],
  ['there is no cluster to work on', { quorate_passes_total: 0, [SETTLED]: '_' }],
  ['Redis is away', { quorate_redis_connected: 0 }, 'QuorateRedisUnreachable'],
  ['a watch fails', { quorate_watches_failing: 1 }, 'QuorateWatchFailing'],
  ['the queue is slow', { quorate_queue_wait_seconds_sum: '0+90x40' }, 'QuorateQueueBacklog'],
  ['a step keeps failing', { 'quorate_steps_total{step="add-learner",result="failed"}': '0+6x40' }, 'QuorateStepFailing'],
  ['reviews fail', { 'quorate_admission_reviews_total{result="error"}': '0+1x40' }, 'QuorateAdmissionErrors'],
  ['rotation failed', { quorate_webhook_certificate_expiry_timestamp_seconds: DAY }, 'QuorateWebhookCertificateExpiring'],
  ['probes have stopped', { [STALE]: 1, [OBSERVED]: 0 }, 'QuorateStatusStale'],
  ['a large fleet is probed slowly on purpose', { [OBSERVED]: 0 }],
  ['a rollout stands still', STALLED, 'QuorateRolloutStalled'],
  [
    'it stands still across a change of leader and of reason',
    { [SETTLED]: '_', [`quorate_settled{${PLANE},reason="A",pod="x"}`]: '0x20', [`quorate_settled{${PLANE},reason="B",pod="y"}`]: '_x21 0x20' },
    'QuorateRolloutStalled',
  ],
  [
    'it goes round and round through reasons',
    { ...failing(SETTLED, 'AddLearner', 'StepFailed', 'MachineJoining'), [`quorate_settled_transition_timestamp_seconds{${PLANE}}`]: '0+60x40' },
    'QuorateRolloutStalled',
  ],
  ['spec.rollout.paused is set', failing(SETTLED, 'RolloutPaused')],
  ['it waits for its window or its turn', failing(SETTLED, 'WaitingForWindow', 'WaitingForTurn')],
  ['it waits for an etcd that waits for its window', { ...failing(SETTLED, 'WaitingForEtcd'), [WAITING]: 1 }],
  ['a repair is stuck while the rollout waits', { ...STALLED, [WAITING]: 1 }, 'QuorateRolloutStalled'],
  ['a ControlPlane waits while its etcd moves on', { ...STALLED, [ETCD_MACHINES]: '0x14 1x14 2x14' }],
  ['a person has paused a rollout', { ...STALLED, [`quorate_paused{${PLANE}}`]: 1 }],
  ['no API server answers', { [`quorate_available{${PLANE}}`]: 0 }, 'QuorateClusterUnavailable'],
  ['two voters of three are down', { [MARGIN]: -1, [SICK]: 2 }, 'QuorateQuorumLost'],
  ['one voter of three is down', { [MARGIN]: 0, [SICK]: 1 }, 'QuorateQuorumAtRisk'],
  ['a cluster has one member', { [MARGIN]: 0 }],
  ['a CA is near its end', { [EXPIRY]: 20 * DAY }, 'QuorateCertificateExpiring'],
  ["a KubeadmControlPlane's machine is near its end", { [KUBEADM_EXPIRY]: 20 * DAY }, 'QuorateCertificateExpiring'],
  ['a renewal has not happened', failing(CERTIFICATES, 'ExpiringSoon'), 'QuorateCertificateExpiring'],
  ['a member ignores its renewal', failing(CERTIFICATES, 'RenewalOverdue'), 'QuorateCertificateExpiring'],
  ["machines were given the CA's key", failing(CA_KEY, 'RotationNeeded'), 'QuorateCAKeyExposed'],
  ['backups fail', failing(BACKUPS, 'BackupFailed'), 'QuorateBackupFailing'],
  ['backups are overdue and fail by turns', failing(BACKUPS, 'BackupOverdue', 'BackupFailed'), 'QuorateBackupFailing'],
  ['the log of changes is behind, and then has a gap', failing(CHANGES, 'Behind', 'Gap'), 'QuorateChangesNotBackedUp'],
  ['the log of changes waits for a restore', failing(CHANGES, 'Restoring')],
  ['a backup has only just failed', { [BACKUPS]: '1x34 0x5' }],
  ['a database is near the quota', failing(SPACE, 'NearQuota'), 'QuorateNearQuota'],
  ['etcd is full', failing(SPACE, 'NoSpace'), 'QuorateNoSpace'],
  ['a log syncs slowly', latency('walFsync', 0.6, 2), 'QuorateSlowWalFsync'],
  ['one sync in 200 is slow', latency('walFsync', 5, 0.5)],
  [
    'a log syncs slowly across a change of worker',
    { ...latency('walFsync', 0.6, 2, UNTIL_MOVE), ...latency('walFsync', 0.6, 2, AFTER_MOVE) },
    'QuorateSlowWalFsync',
  ],
  [
    "a log syncs slowly across the member's restart",
    latency('walFsync', 0.6, 2, { values: (step) => `0+${step}x33 0+${step}x6` }),
    'QuorateSlowWalFsync',
  ],
  ['commits are slow', latency('backendCommit', 0.3, 2), 'QuorateSlowBackendCommit'],
  ['peers are slow', latency('peerRoundTrip', 0.2, 50), 'QuorateSlowPeers'],
  ['the leader keeps changing', { [leaderChanges()]: '0+0.5x40' }, 'QuorateFrequentLeaderChanges'],
  [
    'the leader keeps changing across a change of worker',
    { [leaderChanges()]: '0+0.3x30 stale', [leaderChanges('y')]: '_x32 9.6+0.3x8' },
    'QuorateFrequentLeaderChanges',
  ],
  ['a rollout moves the leader twice', { [leaderChanges()]: '50x28 51 51 52x9' }],
  ['a member with many past leaders restarts', { [leaderChanges()]: '50x30 1x9' }],
  ['a member with many past leaders moves to another worker', { [leaderChanges()]: '50x30 stale', [leaderChanges('y')]: '_x32 50x8' }],
  ['a restore is on offer', { [CHOICES]: 2 }, 'QuorateRecoveryNeeded'],
  ['an outage lasts, with nothing to restore from', { [CHOICES]: 0 }, 'QuorateRecoveryNeeded'],
];

test.each(CASES)('when %s, only the right alert fires', (_, changes, alert?: string) => {
  const input_series = Object.entries({ ...HEALTHY, ...changes }).map(([series, values]) => ({
    series,
    values: typeof values === 'number' ? `${values}+0x40` : values,
  }));
  const expr = 'group by (alertname) (ALERTS{alertstate="firing"})';
  const exp_samples = alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [];
  const tests = [{ interval: '1m', input_series, promql_expr_test: [{ expr, eval_time: '40m', exp_samples }] }];
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  promtool(['test', 'rules', file]);
});

test('every alert is valid, has a case above, and links to its runbook', () => {
  promtool(['check', 'rules', '--lint-fatal', RULES]);
  const manual = readFileSync(join(ROOT, 'docs/reference/monitoring.md'), 'utf8');
  for (const { alert, annotations } of alerts) {
    expect(CASES.map(([, , fired]) => fired)).toContain(alert);
    expect(annotations.runbook_url).toBe(`docs/reference/monitoring.md#${alert.toLowerCase()}`);
    expect(manual).toContain(`\n### ${alert}\n`);
  }
});

test("the Grafana dashboard's queries are valid", () => {
  const { panels } = JSON.parse(readFileSync(join(ROOT, 'deploy/chart/monitoring/dashboard.json'), 'utf8'));
  const rules = panels.flatMap(({ id, targets }) =>
    targets.map(({ expr }) => ({ record: `panel:${id}`, expr: expr.replaceAll('$__rate_interval', '5m') })),
  );
  writeFileSync(file, JSON.stringify({ groups: [{ name: 'panels', rules }] }));
  promtool(['check', 'rules', file]);
});
