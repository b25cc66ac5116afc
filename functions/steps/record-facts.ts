import type { ClusterRecord, Timer } from '../../lib/api/record.ts';
import type { Scope } from '../observe/world.ts';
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

interface News {
  facts: Facts;
  nextMachine: number;
}

export function learn(record: ClusterRecord, scope: Scope, { facts, nextMachine }: News): void {
  Object.assign(record[scope], facts);
  record.nextMachine = nextMachine;
}

export const recordFacts: StepDefinition<News> = {
  quiet: true,
  describe: () => 'Record what has changed',
  run: (news, { record, scope }) => record.update((stored) => learn(stored, scope, news)),
};
