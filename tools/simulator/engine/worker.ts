import { secretData } from '../../../functions/build/secrets.ts';
import type { Outcome } from '../../../functions/outcome.ts';
import { reconcile } from '../../../functions/reconcile.ts';
import { modelClients, type Gate, type Write } from '../../model/clients.ts';
import { issueSecret, storeIssued } from '../../../functions/steps/issue-secret.ts';
import { runTask } from '../../../functions/tasks/run-task.ts';
import { judgeWrite } from '../invariants/checks.ts';
import { judgeRelease } from './releases.ts';
import { judged, note, report, type Simulation } from './simulation.ts';
import { shortName } from '../cluster/queries.ts';
import { KEY } from '../cluster/manifests.ts';

/** One pass of the real `reconcile` over the model, with a fault at any one of its requests. */

/** `freeze` holds a request back until `thaw`, and `freeze-after` its reply. */
export const MISHAPS = ['die-before', 'die-after', 'lose-request', 'lose-reply', 'freeze', 'freeze-after'] as const;

export interface Trap {
  mishap: (typeof MISHAPS)[number];
  /** `request`, `write`, or the start of a write's label, such as `etcd-remove` or `create-Machine`. */
  at: string;
  /** How many of those to let through first. */
  skip: number;
}

/** A pass is a function of its replies and its readings of the clock, so these are enough to resume one. */
export interface Progress {
  replies: Promise<unknown>[];
  times: number[];
  pauses: object;
  /** How many requests were on their way out when it froze. A step may send several side by side. */
  held: number;
  /** What it runs, if not a pass. */
  task?: object;
}

const PASS_LIMIT_MS = 30_000;

export const labelOf = (write: Write) =>
  'kind' in write ? `${write.verb}-${write.kind}-${shortName(write.name)}` : `${write.to}-${write.verb}`;

// Making a key takes longer than a whole history, so each Secret's content is made once for each CA. A root that
// replaces a lost one is another key.
const contents = new Map();
let lostSecrets = [];
issueSecret.run = async ({ purpose }, context) => {
  const signer = context.vault[purpose === 'kubeconfig' ? 'ca' : 'managed-etcd'];
  const isDerived = ['kubeconfig', 'etcd', 'apiserver-etcd-client'].includes(purpose);
  const losses = lostSecrets.filter(({ metadata }) => metadata.name === `${KEY.name}-${purpose}`).length;
  const key = (isDerived && signer?.data['tls.crt']) || `${context.world.key.name} ${losses}`;
  if (!contents.has(purpose + key)) contents.set(purpose + key, secretData(purpose, context));
  return storeIssued(context, purpose, await contents.get(purpose + key));
};

/** Gives `undefined` if the worker died or froze. */
export function runPass(simulation: Simulation, past?: Progress, task = past?.task): Promise<Outcome | undefined> {
  const { promise, resolve, reject } = Promise.withResolvers<Outcome | undefined>();
  const progress: Progress = {
    replies: [],
    times: [],
    held: 0,
    task,
    pauses: past?.pauses ?? simulation.memory.pauses,
  };
  let stopped = false;
  const stop = () => {
    stopped = true;
    resolve(undefined);
    return new Promise(() => {});
  };

  // A pause need not stop a pass that began before it, and a thawed worker may be late. But one that froze for long
  // is excused only the change that it was about to send, reports, and ConfigMaps, which go by compare-and-swap.
  let hasSent = false;
  const isOverdue = (write?: Write) => {
    if (!past || task || !write || write.kind === 'ConfigMap' || write.kind === 'Event' || write.verb === 'status')
      return false;
    const wasHeld = progress.replies.length < past.replies.length + past.held;
    const hasWoken = !wasHeld && (hasSent || progress.times.length > past.times.length);
    hasSent = true;
    return hasWoken && simulation.state.now - progress.times[0] > PASS_LIMIT_MS;
  };
  const send = (perform, write?: Write) => {
    if (!write && !simulation.trap) return replyOf(perform);
    const mishap = simulation.trap && spring(simulation, write);
    if (mishap === 'freeze') progress.held++;
    if (mishap?.startsWith('freeze')) simulation.frozen = [...simulation.frozen, progress];
    if (mishap === 'freeze' || mishap === 'die-before') return stop();
    if (mishap === 'lose-request') return Promise.reject(new Error('the request was lost'));
    const overdue = isOverdue(write);
    const { pauses } = overdue ? simulation.memory : progress;
    const reply = deliver(simulation, perform, write, pauses, past !== undefined && !overdue);
    if (!mishap && write?.verb === 'defragment') {
      // Its reply comes when the member is done.
      reply.catch(() => {});
      progress.replies.push(reply);
      simulation.defragmenting = progress;
      return stop();
    }
    if (!mishap) return reply;
    reply.catch(() => {});
    if (mishap === 'freeze-after') progress.replies.push(reply);
    return mishap === 'lose-reply' ? Promise.reject(new Error('the reply was lost')) : stop();
  };
  const gate: Gate = (perform, write) => {
    if (stopped) progress.held++;
    if (stopped) return stop();
    try {
      const reply = past?.replies[progress.replies.length] ?? send(perform, write);
      if (!stopped) progress.replies.push(reply);
      return reply;
    } catch (error) {
      // `reconcile` would swallow it.
      reject(error);
      return stop();
    }
  };
  const clients = modelClients(simulation.state, gate);
  clients.now = () => {
    const time = past?.times[progress.times.length] ?? simulation.state.now;
    if (!stopped) progress.times.push(time);
    return time;
  };
  simulation.passes++;
  lostSecrets = simulation.backups;
  const failed = (error) => note(simulation, 'task', `${task.backup ?? task.task} failed (${error.message})`);
  const work = task
    ? runTask(clients, KEY, task).catch(failed)
    : reconcile(clients, KEY, logOf(simulation, past ? 'the thawed worker' : 'quorate'));
  void work.then(resolve, reject);
  return promise;
}

/** Runs the tasks that are queued, and the rest of one whose member has been defragmented. Gives whether there was any. */
export async function runTasks(simulation: Simulation): Promise<boolean> {
  const { state, defragmenting } = simulation;
  const { tasks = [] } = state;
  const isDone = defragmenting && !state.etcds.some(({ members }) => members.some(({ busy }) => busy));
  state.tasks = undefined;
  if (isDone) simulation.defragmenting = undefined;
  if (isDone) await runPass(simulation, defragmenting);
  for (const task of tasks) await runPass(simulation, undefined, task);
  return isDone || tasks.length > 0;
}

function spring(simulation: Simulation, write?: Write) {
  const { mishap, at, skip } = simulation.trap;
  // An Event changes nothing, so a fault there is the same as one at the next write.
  const label = write && write.kind !== 'Event' ? labelOf(write) : undefined;
  if (at !== 'request' && !(at === 'write' ? label : label?.startsWith(at))) return undefined;
  simulation.trap = skip > 0 ? { mishap, at, skip: skip - 1 } : undefined;
  if (skip > 0) return undefined;
  simulation.faults++;
  note(simulation, 'fault', `${mishap} ${label ?? 'a request'}`);
  return mishap;
}

function replyOf(perform, onRefusal?) {
  try {
    return Promise.resolve(perform());
  } catch (error) {
    onRefusal?.();
    return Promise.reject(error);
  }
}

/** The model's errors are replies. The checker's own are thrown, so that they can't pass for a failed request. */
function deliver(simulation: Simulation, perform, write: Write | undefined, pauses: object, late: boolean) {
  let refused = false;
  const answer = () => replyOf(perform, () => (refused = true));
  if (write) simulation.writes++;
  if (!write || write.kind === 'Event') return answer();
  const findings = [...judgeWrite(simulation.state, simulation.memory, write, pauses)];
  if (!late) report(simulation, findings);
  const reply = judged(simulation, answer, late);
  if (refused) return reply;
  if (write.kind === 'Machine') judgeRelease(simulation, write.name, late);
  if (late) {
    // It was right when it was decided, so it counts only if it takes effect.
    note(simulation, 'the thawed worker', `sends ${labelOf(write)}`);
    report(simulation, findings, late);
  }
  return reply;
}

function logOf(simulation: Simulation, who: string) {
  const tell = ({ step, error }, text: string) =>
    note(simulation, who, error ? `${text} (${error})` : text, error ? undefined : step);
  return { debug: tell, info: tell, warn: tell };
}
