import { formatKey } from '../../lib/api/cluster-key.ts';
import { Recorder, type Figures, type PlannedStep } from './recorder.ts';
import { afterChange, assumptions, bootProblems, whyNoPlan, problemsAssumedToEnd, workLeftToPerson } from './limits.ts';
import { hasUnmanagedEtcd, type Live } from './live.ts';
import { runModel, type Ending } from './run-model.ts';
import { loadModel, type Change } from './load.ts';
import { timingOf } from './timing.ts';

/** What a change would make Quorate do to one cluster. It has no figures if nothing could be predicted. */
export interface Plan extends Partial<Figures> {
  /** `namespace/name` */
  cluster: string;
  steps: PlannedStep[];
  ending: Ending;
  assumptions: string[];
  /** The windows and policies that the replacement of healthy machines waits for, if there are any. */
  timing?: string[];
}

export async function plan(live: Live, change: Change, now: number): Promise<Plan> {
  const cluster = formatKey(live.key);
  const after = afterChange(live, change);
  const why = whyNoPlan(live, after);
  if (why !== undefined) return { cluster, steps: [], ending: { kind: 'unknown', why }, assumptions: [] };

  const { state, trusted } = await loadModel(live, change, now);
  const assumed = assumptions(after, state, trusted);
  const recorder = new Recorder(state);
  const ending = await runModel(state, live.key, recorder);
  const { machines, faultTolerance, servingApiServers } = recorder.figures();
  const problems = bootProblems(live, after, machines);
  const timing = timingOf(live, after, machines, now);
  if (problems.length > 0) return { cluster, steps: [], ending: { kind: 'failing', problems }, assumptions: [] };
  return {
    cluster,
    steps: recorder.steps,
    ending,
    ...(timing.length > 0 && { timing }),
    machines,
    faultTolerance: hasUnmanagedEtcd(after.controlPlane) ? undefined : faultTolerance,
    servingApiServers: after.controlPlane && servingApiServers,
    assumptions: [...problemsAssumedToEnd(live, ending), ...workLeftToPerson(live, after), ...assumed],
  };
}
