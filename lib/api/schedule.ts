import { Cron } from 'croner';
import { explain } from '../errors.ts';
import { memoize } from '../memoize.ts';

/** `spec.backup.schedule`: a cron expression in UTC. */

const parse = memoize((expression: string): Cron | string => {
  try {
    // croner would take text with a colon for a single date.
    if (expression.includes(':')) return 'it is not a cron expression';
    const cron = new Cron(expression, { utcOffset: 0 });
    return cron.nextRun(new Date(0)) ? cron : 'that time never comes';
  } catch (error) {
    return explain(error).replace(/^CronPattern: /, '');
  }
});

export function scheduleFault(expression: string): string | undefined {
  const cron = parse(expression);
  return typeof cron === 'string' ? cron : undefined;
}

/** The first time after `time`. `Infinity` if there is none. */
export function nextRun(expression: string | undefined, time: number): number {
  const cron = expression === undefined ? '' : parse(expression);
  return typeof cron === 'string' ? Infinity : (cron.nextRun(new Date(time))?.getTime() ?? Infinity);
}
