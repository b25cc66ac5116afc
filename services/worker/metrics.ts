import { Counter, Histogram } from 'prom-client';
import type { Outcome } from '../../functions/reconcile/outcome.ts';
import { SECONDS_BUCKETS, type Registry } from '../../lib/process/metrics.ts';
import type { Task } from '../../lib/queue/task-queue.ts';

export type ReconcileRecorder = (outcome: Outcome, times: { queuedMs?: number; ranMs: number }) => void;

const OUTCOMES: Outcome['kind'][] = ['gone', 'stepped', 'waiting', 'failed'];

export function measureReconciles(registry: Registry): ReconcileRecorder {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string, ...labelNames: string[]): Histogram =>
    new Histogram({ name, help, labelNames, registers, buckets: SECONDS_BUCKETS });

  const reconciles = counter('quorate_passes_total', 'Reconciles of a cluster.', 'outcome');
  const steps = counter('quorate_steps_total', 'Steps that were run.', 'step', 'result');
  const reconcileTime = histogram('quorate_pass_duration_seconds', 'How long a reconcile took.');
  const stepTime = histogram('quorate_step_duration_seconds', 'How long a reconcile that ran a step took.', 'step');
  const queueTime = histogram('quorate_queue_wait_seconds', 'How long a cluster waited for a worker.');
  // A worker that never finishes a reconcile must report zero, not nothing.
  for (const outcome of OUTCOMES) reconciles.inc({ outcome }, 0);

  return (outcome, { queuedMs, ranMs }) => {
    reconciles.inc({ outcome: outcome.kind });
    reconcileTime.observe(ranMs / 1000);
    // The job's timestamp is from another machine's clock, so the difference can be negative.
    if (queuedMs !== undefined) queueTime.observe(Math.max(0, queuedMs) / 1000);
    if (!('step' in outcome)) return;
    steps.inc({ step: outcome.step, result: outcome.kind === 'failed' ? 'failed' : 'done' });
    stepTime.observe({ step: outcome.step }, ranMs / 1000);
  };
}

export type TaskRecorder = (task: Task['task'], result: 'done' | 'failed', ms: number) => void;

export function measureTasks(registry: Registry): TaskRecorder {
  const registers = [registry];
  const tasks = new Counter({
    name: 'quorate_tasks_total',
    help: 'Tasks that were run.',
    labelNames: ['task', 'result'],
    registers,
  });
  const time = new Histogram({
    name: 'quorate_task_duration_seconds',
    help: 'How long a task took.',
    labelNames: ['task'],
    buckets: [1, 5, 15, 60, 300, 900],
    registers,
  });
  return (task, result, ms) => {
    tasks.inc({ task, result });
    time.observe({ task }, ms / 1000);
  };
}
