import type { Timer } from '../../lib/api/record.ts';
import type { StepDefinition } from './step.ts';

export interface Facts {
  timers: Record<string, Timer>;
  clusterId?: string;
  founder?: string;
  endpoints?: string[];
  inherited?: string[];
  noQuorumSince?: number;
  initialized?: boolean;
}

export const recordFacts: StepDefinition<{ facts: Facts; nextMachine: number }> = {
  quiet: true,
  describe: () => 'Record what has changed',
  run: ({ facts, nextMachine }, { record, scope }) =>
    record.update((stored) => {
      Object.assign(stored[scope], facts);
      stored.nextMachine = nextMachine;
    }),
};
