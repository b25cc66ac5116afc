import type { Logger } from 'pino';
import { logChanges } from '../../../functions/features/backup/effects/log-changes.ts';
import type { StepContext } from '../../../functions/effects/step.ts';
import { secretData } from '../../../functions/features/secrets/effects/content.ts';
import { storeIssued } from '../../../functions/features/secrets/effects/store.ts';
import type { Outcome } from '../../../functions/reconcile/outcome.ts';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { runTask } from '../../../functions/reconcile/run-task.ts';
import { STEPS } from '../../../functions/steps.ts';
import type { ChangeProgress } from '../../../lib/api/change-progress.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import type { SecretPurpose } from '../../../lib/api/names.ts';
import type { Secret } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, EVENTS } from '../../../lib/kube/resources.ts';
import { modelClients, type Gate, type Write } from '../../model/clients.ts';
import { EPOCH, KEY } from '../cluster/manifests.ts';
import { shortName } from '../cluster/queries.ts';
import { checkWrite } from '../invariants/checker.ts';
import type { Pauses } from '../invariants/memory.ts';
import { cachedObjects, cacheOf, isDoomedSwap } from './cache.ts';
import { checkRelease } from './releases.ts';
import { note, report, runChecked, type PlannedFault, type Progress, type Simulation } from './simulation.ts';

/** A worker that runs the real `reconcile`, or a task, on the model. A fault can strike any one of its requests. */

const RECONCILE_LIMIT_MS = 30_000;
const DAY_MS = 86_400_000;

const isEvent = (write: Write): boolean => 'kind' in write && write.kind === EVENTS.kind;
const labelOf = (write: Write): string =>
  'kind' in write ? `${write.verb}-${write.kind}-${shortName(write.name)}` : `${write.to}-${write.verb}`;

// Making a key takes longer than a whole history, so each Secret's content is made once for each CA. A CA or
// signing key that replaces a lost one still has to differ from it.
const contents = new Map<string, Promise<Record<string, string>>>();
let lostSecrets: Secret[] = [];
STEPS['issue-secret'].run = async ({ purposes }, context) => {
  for (const purpose of purposes) await storeIssued(context, purpose, await contentOf(purpose, context));
};

function contentOf(purpose: SecretPurpose, context: StepContext): Promise<Record<string, string>> {
  const signer = context.secrets[purpose === 'kubeconfig' ? 'ca' : 'managed-etcd'];
  const isDerived = ['kubeconfig', 'etcd', 'apiserver-etcd-client'].includes(purpose);
  const losses = lostSecrets.filter(({ metadata }) => metadata.name === `${KEY.name}-${purpose}`).length;
  const key = (isDerived && signer?.data?.['tls.crt']) || `${context.world.key.name} ${losses}`;
  // The few histories that last for more than a day sign their own certificates, with the model's time.
  if (isDerived && context.readAt > EPOCH + DAY_MS) return secretData(purpose, context);
  const content = contents.get(purpose + key) ?? secretData(purpose, { ...context, readAt: EPOCH });
  contents.set(purpose + key, content);
  return content;
}

/** Returns `undefined` for a task, and if the worker died or stalled. With `past`, it resumes one that had stalled. */
export function runWorker(simulation: Simulation, past?: Progress, task = past?.task): Promise<Outcome | undefined> {
  const { promise, resolve, reject } = Promise.withResolvers<Outcome | undefined>();
  const progress: Progress = {
    replies: [],
    times: [],
    held: 0,
    task,
    pauses: past?.pauses ?? simulation.memory.pauses,
    cached: past ? past.cached : cachedObjects(simulation),
  };
  let stopped = false;
  const stop = (): Promise<never> => {
    stopped = true;
    resolve(undefined);
    return new Promise(() => {});
  };

  // A pause need not stop a reconcile that began before it, and a resumed worker's request may be late. After a long
  // stall, though, that is allowed only for the change that it was about to send, for status and Events, and for
  // ConfigMaps, which are written by compare-and-swap. Any other write is overdue, and is checked like a new one.
  let hasSent = false;
  const isOverdue = (write?: Write): boolean => {
    if (!past || task || !write || isEvent(write) || write.verb === 'status') return false;
    if ('kind' in write && write.kind === CONFIG_MAPS.kind) return false;
    const wasHeld = progress.replies.length < past.replies.length + past.held;
    const hasWoken = !wasHeld && (hasSent || progress.times.length > past.times.length);
    hasSent = true;
    return hasWoken && simulation.state.now - (progress.times[0] ?? Infinity) > RECONCILE_LIMIT_MS;
  };
  const send = <T>(perform: () => T, write?: Write): Promise<T> => {
    if (!write && !simulation.plannedFault) return replyOf(perform);
    const fault = simulation.plannedFault && trigger(simulation, simulation.plannedFault, write);
    if (fault === 'stall-before') progress.held++;
    if (fault?.startsWith('stall')) simulation.stalledWorkers = [...simulation.stalledWorkers, progress];
    if (fault === 'stall-before' || fault === 'die-before') return stop();
    if (fault === 'lose-request') return Promise.reject(new Error('the request was lost'));
    const overdue = isOverdue(write);
    const { pauses } = overdue ? simulation.memory : progress;
    const reply = deliver(simulation, perform, write, pauses, past !== undefined && !overdue);
    if (!fault && write?.verb === 'defragment') {
      // The reply comes only when the member has been defragmented.
      reply.catch(() => {});
      progress.replies.push(reply);
      simulation.defragmenting = progress;
      return stop();
    }
    if (!fault) return reply;
    reply.catch(() => {});
    if (fault === 'stall-after') progress.replies.push(reply);
    return fault === 'lose-reply' ? Promise.reject(new Error('the reply was lost')) : stop();
  };
  const gate: Gate = <T>(perform: () => T, write?: Write) => {
    if (stopped) progress.held++;
    if (stopped) return stop();
    try {
      const reply = (past?.replies[progress.replies.length] as Promise<T> | undefined) ?? send(perform, write);
      if (!stopped) progress.replies.push(reply);
      return reply;
    } catch (error) {
      // This is the checker's own error, which `reconcile` would swallow.
      reject(error);
      return stop();
    }
  };
  const clients = modelClients(simulation.state, gate);
  if (progress.cached) clients.cache = cacheOf(progress.cached);
  clients.now = () => {
    const time = past?.times[progress.times.length] ?? simulation.state.now;
    if (!stopped) progress.times.push(time);
    return time;
  };
  simulation.reconciles++;
  lostSecrets = simulation.lostSecrets;
  if (task) {
    const name = task.task === 'backup' ? task.backup : task.task;
    const pace = {
      next: () => Promise.resolve(false),
      report: (progress: ChangeProgress) => gate(() => void (simulation.state.changeProgress = progress)),
    };
    void (task.task === 'changes' ? logChanges(clients, KEY, pace) : runTask(clients, KEY, task))
      .catch((error: Error) => note(simulation, 'task', `${name} failed (${error.message})`))
      .then(() => resolve(undefined), reject);
  } else {
    void reconcile(clients, KEY, logOf(simulation, past ? 'the resumed worker' : 'quorate')).then(resolve, reject);
  }
  return promise;
}

/** Runs the tasks that are queued, and resumes one whose defragmentation has ended. Returns whether any ran. */
export async function runTasks(simulation: Simulation): Promise<boolean> {
  const { state, defragmenting } = simulation;
  const { tasks = [] } = state;
  const isDone = defragmenting && !state.etcds.some(({ members }) => members.some(({ busy }) => busy));
  state.tasks = undefined;
  if (isDone) simulation.defragmenting = undefined;
  if (isDone) await runWorker(simulation, defragmenting);
  for (const task of tasks) await runWorker(simulation, undefined, task);
  return isDone || tasks.length > 0;
}

function trigger(
  simulation: Simulation,
  { fault, at, skip }: PlannedFault,
  write?: Write,
): PlannedFault['fault'] | undefined {
  // An Event changes nothing, so a fault there is the same as one at the next write.
  const label = write && !isEvent(write) ? labelOf(write) : undefined;
  if (at !== 'request' && !(at === 'write' ? label : label?.startsWith(at))) return undefined;
  simulation.plannedFault = skip > 0 ? { fault, at, skip: skip - 1 } : undefined;
  if (skip > 0) return undefined;
  simulation.faults++;
  note(simulation, 'fault', `${fault} ${label ?? 'a request'}`);
  return fault;
}

function replyOf<T>(perform: () => T, onRefusal?: () => void): Promise<T> {
  try {
    return Promise.resolve(perform());
  } catch (error) {
    onRefusal?.();
    return Promise.reject(error);
  }
}

/** The model's errors become replies. The checker's errors are thrown, so that they don't look like a failed request. */
function deliver<T>(
  simulation: Simulation,
  perform: () => T,
  write: Write | undefined,
  pauses: Pauses,
  late: boolean,
): Promise<T> {
  let refused = false;
  const answer = (): Promise<T> => replyOf(perform, () => (refused = true));
  const { state, memory, staleCache } = simulation;
  const isDoomed = write && staleCache && isDoomedSwap(state, write);
  // The log of changes is written to for as long as the cluster exists.
  if (write && !isDoomed && !(write.to === 'storage' && write.path.includes('/changes/'))) simulation.writes++;
  if (!write || isEvent(write)) return answer();
  const findings = isDoomed ? [] : [...checkWrite(state, memory, write, pauses)];
  if (!late) report(simulation, findings);
  const reply = runChecked(simulation, answer, late);
  if (refused) return reply;
  if ('kind' in write && write.kind === MACHINES.kind) checkRelease(simulation, write.name, late);
  if (late) {
    // The request was right when it was decided, so it counts only if it takes effect.
    note(simulation, 'the resumed worker', `sends ${labelOf(write)}`);
    report(simulation, findings, late);
  }
  return reply;
}

function logOf(simulation: Simulation, who: string): Logger {
  const tell = ({ step, error }: { step?: string; error?: string }, text: string): void =>
    note(simulation, who, error ? `${text} (${error})` : text, error ? undefined : step);
  return { debug: tell, info: tell, warn: tell } as Logger;
}
