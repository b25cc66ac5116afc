import { formatKey } from '../../lib/api/cluster-key.ts';
import { Ledger, type Figures, type PlannedStep } from './ledger.ts';
import { afterChange, assumptions, isForeign, obstacle, troubleAssumedAway } from './limits.ts';
import type { Live } from './live.ts';
import { rehearse, type Ending } from './rehearse.ts';
import { seed, type Change } from './seed.ts';

/** What a change would make Quorate do to one cluster. It has no figures if nothing could be predicted. */
export interface Plan extends Partial<Figures> {
  /** `namespace/name` */
  cluster: string;
  steps: PlannedStep[];
  ending: Ending;
  assumptions: string[];
}

export async function plan(live: Live, change: Change, now: number): Promise<Plan> {
  const cluster = formatKey(live.key);
  const after = afterChange(live, change);
  const why = obstacle(live, after);
  if (why !== undefined) return { cluster, steps: [], ending: { kind: 'unknown', why }, assumptions: [] };

  const { state, trusted } = await seed(live, change, now);
  const assumed = assumptions(after, state, trusted);
  const ledger = new Ledger(state);
  const ending = await rehearse(state, live.key, ledger);
  const { machines, faultTolerance, servingApiServers } = ledger.figures();
  return {
    cluster,
    steps: ledger.steps,
    ending,
    machines,
    faultTolerance: isForeign(after.controlPlane) ? undefined : faultTolerance,
    servingApiServers: after.controlPlane && servingApiServers,
    assumptions: [...troubleAssumedAway(live, ending), ...assumed],
  };
}
