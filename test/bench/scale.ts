import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { layout } from '../../services/sandbox/sandbox.ts';
import { Fleet, relabel } from './fleet.ts';
import { median, peakMegabytes, percentile } from './meter.ts';
import { judge, note } from './report.ts';

/** A fleet beside one a tenth of its size, and then at rest. Cluster API is the sandbox's stand-in. */

// Long enough for the last timers of the upgrade to fire.
const CALM_MS = 15_000;
const REST_MS = 60_000;
const EDITS = 200;
const EDIT_INTERVAL_MS = 250;

export async function benchScale({ clusters }) {
  const small = await (async () => {
    await using fleet = await Fleet.up({});
    return await fleet.createAndUpgrade(Math.ceil(clusters / 10), 'Quorate');
  })();
  await using fleet = await Fleet.up({});
  const large = await fleet.createAndUpgrade(clusters, 'Quorate');
  judge('Time, over that of a tenth', large.seconds / small.seconds, { atMost: 12 });
  judge("The operator's CPU, over that of a tenth", large.operator / small.operator, { atMost: 12 });
  await sleep(CALM_MS);
  await atRest(fleet);
  await eventToStep(fleet);
  for (const role of ['watcher', 'worker'])
    judge(`Peak MB of a ${role}`, Math.max(...fleet.rig.pids(role).map(peakMegabytes)), { atMost: 400 });
}

async function atRest(fleet) {
  const [since, passes] = [Date.now(), await fleet.passes()];
  const { seconds, operator, management } = await fleet.costOf(() => sleep(REST_MS));
  const probes = (await fleet.passes()) - passes;
  const writes = writesSince(fleet, since).filter(({ userAgent }) => userAgent.startsWith('quorate'));
  const [leases, others] = [true, false].map((isLease) =>
    writes.filter(({ objectRef }) => (objectRef.resource === 'leases') === isLease),
  );
  note`At rest: ${probes / seconds} probes a second, so each cluster every ${(seconds * fleet.names.length) / probes} s`;
  note`A probe takes ${(1000 * operator) / probes} ms of the operator's CPU, and ${(1000 * management) / probes} ms of the management cluster's`;
  judge("The operator's cores", operator / seconds, { atMost: 0.25 });
  judge(`Writes, besides ${leases.length} renewals of the watcher's Lease`, others.length, { atMost: 0 });
}

/** By the API server's clock: from its answer to an edit, to the first request of the step that the edit calls for. */
async function eventToStep(fleet) {
  const since = Date.now();
  const names = fleet.names.slice(0, EDITS);
  for (const name of names) {
    await fleet.kube.patch(CONTROL_PLANES, { namespace: name, name }, { spec: relabel('timed') });
    await sleep(EDIT_INTERVAL_MS);
  }
  await sleep(CALM_MS);
  const writes = Map.groupBy(writesSince(fleet, since), ({ objectRef }) => objectRef?.namespace);
  const delays = names.map((name) => {
    const edit = writes.get(name).find(({ userAgent }) => userAgent.startsWith('bench'));
    const step = writes.get(name).find(({ objectRef }) => objectRef.resource === 'machines');
    return Date.parse(step.requestReceivedTimestamp) - Date.parse(edit.stageTimestamp);
  });
  note`From an edit to its step, over ${names.length} clusters: median ${median(delays)} ms`;
  judge('p99 in ms', percentile(delays, 0.99), { atMost: 50 });
}

function writesSince(fleet, since) {
  const log = readFileSync(layout(fleet.rig.dir).auditLog);
  const entries = [];
  // From the end, since the whole may be too long for a string.
  for (let end = log.lastIndexOf('\n'); end > 0;) {
    const start = log.lastIndexOf('\n', end - 1);
    const entry = JSON.parse(log.toString('utf8', start + 1, end));
    if (Date.parse(entry.stageTimestamp) < since) break;
    entries.push(entry);
    end = start;
  }
  return entries.reverse();
}
