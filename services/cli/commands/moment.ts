import { InvalidArgumentError } from 'commander';
import { LATEST } from '../../../lib/api/fields.ts';
import { duration } from './arguments.ts';

const EXAMPLES =
  'such as 2026-03-01T14:05:00Z, "2026-03-01 14:05 +01:00", "14:05 UTC", "14:05 local", "10m ago" or latest';
const ABSOLUTE = /^(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(.*)$/i;
const UNITS: [RegExp, string][] = [
  [/ ?(hours?|hrs?) ?/, 'h'],
  [/ ?(minutes?|mins?) ?/, 'm'],
  [/ ?(seconds?|secs?) ?/, 's'],
];

/** Turns a time as a person types it into RFC 3339 in UTC, or `Latest`. A time of day must say which zone it is in. */
export function parseMoment(given: string, now: number): string {
  const text = given.trim();
  if (text.toLowerCase() === 'latest') return LATEST;
  const ago = /^(\d.*?) ago$/i.exec(text)?.[1]?.toLowerCase();
  const time =
    ago === undefined
      ? absolute(text, now)
      : now - duration(UNITS.reduce((rest, [word, unit]) => rest.replace(word, unit), ago));
  if (!(time >= 0)) throw new InvalidArgumentError('It is too long ago.');
  const written = new Date(time).toISOString().replace('.000', '');
  if (time > now) throw new InvalidArgumentError(`It stands for ${written}, which is in the future.`);
  return written;
}

/** `--to` is parsed when the command starts, so that "10m ago" does not move while a person reads the prompt. */
export const moment = (text: string): string => parseMoment(text, Date.now());

function absolute(text: string, now: number): number {
  const [, date, hours, minutes, seconds = '00', fraction = '', zone = ''] = ABSOLUTE.exec(text) ?? [];
  if (hours === undefined) throw new InvalidArgumentError(`It must be a time, ${EXAMPLES}.`);
  const offsetAt = offsetOf(zone);
  const day = date ?? new Date(now + offsetAt(now)).toISOString().slice(0, 10);
  const clock = `${day}T${hours.padStart(2, '0')}:${minutes}:${seconds}.${fraction.padEnd(3, '0').slice(0, 3)}Z`;
  if (new Date(clock).toJSON() !== clock) throw new InvalidArgumentError('There is no such day or time of day.');
  // Around a change to or from summer time, a time of day may occur twice, or not at all.
  const shown = Date.parse(clock);
  const offsets = new Set([-86_400_000, 86_400_000].map((away) => offsetAt(shown + away)));
  const [time, other] = [...offsets].map((offset) => shown - offset).filter((each) => each + offsetAt(each) === shown);
  if (time !== undefined && other === undefined) return time;
  throw new InvalidArgumentError('The clocks were changed around that time. Give its offset from UTC, such as +01:00.');
}

/** How far the zone's clocks are ahead of UTC at a given time, in milliseconds. */
function offsetOf(zone: string): (time: number) => number {
  if (/^(z|utc|gmt)$/i.test(zone)) return () => 0;
  if (/^local$/i.test(zone)) return (time) => -60_000 * new Date(time).getTimezoneOffset();
  const [, sign, hours, minutes = '0'] = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(zone) ?? [];
  if (sign !== undefined) return () => Number(`${sign}1`) * 60_000 * (60 * Number(hours) + Number(minutes));
  const problem = zone === '' ? 'It has no time zone.' : `"${zone}" is not a time zone that can mean only one thing.`;
  throw new InvalidArgumentError(`${problem} End it with UTC, local, or an offset such as +01:00.`);
}
