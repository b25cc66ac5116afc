import { Counter, Histogram } from 'prom-client';
import type { Outcome } from '../../functions/reconcile/outcome.ts';
import { SECONDS_BUCKETS, type Registry } from '../../lib/process/metrics.ts';
import type { Task } from '../../lib/queue/task-queue.ts';

export type PassRecorder = (outcome: Outcome, times: { queuedMs?: number; ranMs: number }) => void;

const OUTCOMES: Outcome['kind'][] = ['gone', 'stepped', 'waiting', 'failed'];

export function measurePasses(registry: Registry): PassRecorder {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string, ...labelNames: string[]): Histogram =>
    new Histogram({ name, help, labelNames, registers, buckets: SECONDS_BUCKETS });

  const passes = counter('quorate_passes_total', 'Passes over a cluster.', 'outcome');
  const steps = counter('quorate_steps_total', 'Steps that were run.', 'step', 'result');
  const passTime = histogram('quorate_pass_duration_seconds', 'How long a pass took.');
  const stepTime = histogram('quorate_step_duration_seconds', 'How long a pass that ran a step took.', 'step');
  const queueTime = histogram('quorate_queue_wait_seconds', 'How long a cluster waited for a worker.');
  // A worker that never finishes a pass must report zero, not nothing.
  for (const outcome of OUTCOMES) passes.inc({ outcome }, 0);

  return (outcome, { queuedMs, ranMs }) => {
    passes.inc({ outcome: outcome.kind });
    passTime.observe(ranMs / 1000);
    // The job was stamped by another host's clock.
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
