import { Cron } from 'croner';
import { explain } from '../process/errors.ts';
import { memoizeBy } from '../cache/memoize.ts';

/** `spec.backup.schedule`: a cron expression in UTC. */

const parse = memoizeBy(String, (expression: string): Cron | string => {
  try {
    // croner would take text with a colon for a single date.
    if (expression.includes(':')) return 'it is not a cron expression';
    // Without `sloppyRanges` it refuses `0/15`, which a CronJob takes.
    const cron = new Cron(expression, { utcOffset: 0, sloppyRanges: true });
    return cron.nextRun(new Date(0)) ? cron : 'that time never comes';
  } catch (error) {
    return explain(error).replace(/^CronPattern: /, '');
  }
});

export function scheduleProblem(expression: string): string | undefined {
  const cron = parse(expression);
  return typeof cron === 'string' ? cron : undefined;
}

/**
 * Whether it asks for more than one run a minute. Only a sixth field, for seconds, can. That field is the same in every
 * minute, so it is enough to compare the first two runs.
 */
export function isTooFrequent(expression: string): boolean {
  const first = nextRun(expression, -1000);
  return nextRun(expression, first) - first < 60_000;
}

/** The first run after `time`, or `Infinity` if there is none. */
export function nextRun(expression: string | undefined, time: number): number {
  const cron = expression === undefined ? '' : parse(expression);
  return typeof cron === 'string' || time === Infinity
    ? Infinity
    : (cron.nextRun(new Date(time))?.getTime() ?? Infinity);
}
