import { explain } from '../../lib/process/errors.ts';

export type Check =
  | 'manifests'
  | 'crds'
  | 'rights'
  | 'scope'
  | 'references'
  | 'secrets'
  | 'versions'
  | 'provider'
  | 'storage'
  | 'routes'
  | 'status';

/** `unchecked` is for a check that could not be made, or that can't be decided from here. */
export type Result = { result: 'passed'; message: string } | { result: Trouble; message: string; remedy: string };
type Trouble = 'failed' | 'warning' | 'unchecked';

export type Outcome = Result & {
  /** For a finding about the network: who made the connection. */
  from?: 'workers' | 'thisComputer';
};

export type Finding = Outcome & {
  /** As `namespace/name`. It is absent if the finding is about the management cluster or a file. */
  cluster?: string;
  check: Check;
};

export const passed = (message: string): Result => ({ result: 'passed', message });
export const failed = (message: string, remedy: string): Result => ({ result: 'failed', message, remedy });
export const warning = (message: string, remedy: string): Result => ({ result: 'warning', message, remedy });
export const unchecked = (message: string, remedy: string): Result => ({ result: 'unchecked', message, remedy });

export const hasFailure = (outcomes: Outcome[]): boolean => outcomes.some(({ result }) => result === 'failed');

export const ofCheck = (check: Check, outcomes: Outcome[]): Finding[] => outcomes.map((each) => ({ check, ...each }));

export const isForbidden = (error: unknown): boolean =>
  error instanceof Error && /is forbidden: User ".*" cannot /.test(error.message);

/** Runs a check, and reports it as not made if it throws. `question` follows the words "Can't tell". */
export async function attempt(question: string, check: () => Promise<Outcome | Outcome[]>): Promise<Outcome[]> {
  try {
    return [await check()].flat();
  } catch (error) {
    const remedy = isForbidden(error) ? 'Run this as a user who has that right.' : 'Correct that, and run this again.';
    return [unchecked(`Can't tell ${question}: ${explain(error)}`, remedy)];
  }
}

export const inWords = (items: string[]): string => new Intl.ListFormat('en-GB').format(items);
