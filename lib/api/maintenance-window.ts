import { z } from 'zod';
import { memoizeBy } from '../cache/memoize.ts';
import { int32, text } from './fields.ts';

/** `spec.maintenanceWindow`, and when it is open. */

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const WEEK_DAYS = 7;
// They are in the order of `Date.getUTCDay`.
const DAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'] as const;

export const MaintenanceWindow = z
  .object({
    days: z
      .array(z.enum(DAYS))
      .min(1)
      .max(WEEK_DAYS)
      .optional()
      .describe('The days on which it opens. The default is every day.'),
    start: text(5)
      .regex(/^([01][0-9]|2[0-3]):[0-5][0-9]$/)
      .describe('The time of day at which it opens, such as `"22:30"`.'),
    durationMinutes: int32(1)
      .max((WEEK_DAYS * DAY_MS) / MINUTE_MS)
      .describe('How long it stays open, up to a week. It may last past midnight.'),
    timeZone: text(64).optional().describe('An IANA time zone, such as `Europe/Berlin`. The default is `UTC`.'),
  })
  .describe(
    "When healthy machines may start to be replaced, and members to be defragmented. Repairs don't wait for it. The default is the window of the cluster's other object, or else any time.",
  );
export type MaintenanceWindow = z.infer<typeof MaintenanceWindow>;

const offsetFormat = memoizeBy(String, (timeZone: string): Intl.DateTimeFormat | string => {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    return 'is not an IANA time zone. Use a name such as Europe/Berlin, or UTC.';
  }
});

/** It is worded to follow the zone's name. */
export function timeZoneProblem(timeZone = 'UTC'): string | undefined {
  const format = offsetFormat(timeZone);
  return typeof format === 'string' ? format : undefined;
}

function offsetAt(format: Intl.DateTimeFormat, time: number): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(time)) ?? [];
  return (sign === '-' ? -1 : 1) * (60 * Number(hours) + Number(minutes)) * MINUTE_MS;
}

/**
 * When the zone's clocks show `local`. A time that they show twice counts the first time. One that they skip is late by the
 * length of the gap, so 02:30 becomes 03:30.
 */
const instantOf = memoizeBy(
  ({ timeZone, local }: { timeZone: string; local: number }) => `${timeZone} ${local}`,
  ({ timeZone, local }): number => {
    const format = offsetFormat(timeZone);
    if (typeof format === 'string') return Infinity;
    const [early, late] = [local - offsetAt(format, local - DAY_MS), local - offsetAt(format, local + DAY_MS)];
    const shows = (time: number): boolean => time + offsetAt(format, time) === local;
    return shows(early) || !shows(late) ? early : late;
  },
);

/** The first time from `now` on at which the window is open. With an unknown time zone that is `Infinity`. */
export function nextOpen(window: MaintenanceWindow, now: number): number {
  const { days, start, durationMinutes, timeZone = 'UTC' } = window;
  const [hours = 0, minutes = 0] = start.split(':').map(Number);
  const durationMs = durationMinutes * MINUTE_MS;
  // No zone is more than a day from UTC, so this begins before any window that is still open.
  const first = Math.floor((now - durationMs) / DAY_MS) - 2;
  for (let day = first; day <= now / DAY_MS + WEEK_DAYS + 2; day++) {
    if (days && !days.some((name) => name === DAYS[new Date(day * DAY_MS).getUTCDay()])) continue;
    const opens = instantOf({ timeZone, local: day * DAY_MS + (60 * hours + minutes) * MINUTE_MS });
    if (now < opens + durationMs) return Math.max(opens, now);
  }
  return Infinity;
}

export function describeWindow({ days, start, durationMinutes, timeZone = 'UTC' }: MaintenanceWindow): string {
  return `${days?.join(', ') ?? 'every day'} at ${start} ${timeZone}, for ${durationMinutes} min`;
}
