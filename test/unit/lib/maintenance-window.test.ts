import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MaintenanceWindow, nextOpen, timeZoneProblem } from '../../../lib/api/maintenance-window.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { controlPlane, etcdCluster } from '../../support/objects/api-objects.ts';

const MINUTE = 60_000;
const window = (start, durationMinutes, timeZone?, ...days) => ({
  start,
  durationMinutes,
  timeZone,
  days: days.length > 0 ? days : undefined,
});
const NIGHT = window('22:00', 240, 'Europe/Berlin', 'Saturday');

test.each([
  ['UTC is the default', window('02:00', 60), '2026-01-05T01:00Z', '2026-01-05T02:00Z'],
  ['it is open at its start', window('02:00', 60), '2026-01-05T02:00Z', '2026-01-05T02:00Z'],
  ['it is closed at its end', window('02:00', 60), '2026-01-05T03:00Z', '2026-01-06T02:00Z'],
  ['it lasts into the next day', NIGHT, '2026-01-11T00:59Z', '2026-01-11T00:59Z'],
  ['and then waits a week', NIGHT, '2026-01-11T01:00Z', '2026-01-17T21:00Z'],
  ['summer time moves it', NIGHT, '2026-03-30T00:00Z', '2026-04-04T20:00Z'],
  ['its length is elapsed time', NIGHT, '2026-03-29T00:59Z', '2026-03-29T00:59Z'],
  ['a skipped start is an hour late', window('02:30', 30, 'Europe/Berlin'), '2026-03-29T00:00Z', '2026-03-29T01:30Z'],
  ['a repeated start counts first', window('02:30', 20, 'Europe/Berlin'), '2026-10-25T00:00Z', '2026-10-25T00:30Z'],
  ['and only once', window('02:30', 20, 'Europe/Berlin'), '2026-10-25T00:50Z', '2026-10-26T01:30Z'],
  ['midnight may be skipped', window('00:00', 30, 'America/Santiago'), '2026-09-06T00:00Z', '2026-09-06T04:00Z'],
  [
    "the day is the zone's",
    window('01:00', 60, 'Pacific/Kiritimati', 'Monday'),
    '2026-01-03T00:00Z',
    '2026-01-04T11:00Z',
  ],
  ['an offset may have minutes', window('03:00', 60, 'Asia/Kathmandu'), '2026-01-05T00:00Z', '2026-01-05T21:15Z'],
  ['a whole week never closes', window('00:00', 10_080, 'UTC', 'Monday'), '2026-01-11T23:59Z', '2026-01-11T23:59Z'],
])('%s', (_, given, now, opens) => {
  expect(new Date(nextOpen(given, Date.parse(now)))).toEqual(new Date(opens));
});

const DAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
const ZONES = ['UTC', 'Europe/Berlin', 'America/Santiago', 'Australia/Lord_Howe', 'Pacific/Kiritimati', 'Etc/GMT+12'];
const CHANGES = ['2026-03-29', '2026-04-05', '2026-09-06', '2026-10-04', '2026-10-25'].map(Date.parse);
const clocks = new Map(
  ZONES.map((timeZone) => [
    timeZone,
    new Intl.DateTimeFormat('en-GB', { timeZone, weekday: 'long', hour: '2-digit', minute: '2-digit' }),
  ]),
);

test("around changes of the clocks, it opens when the zone's clock first reaches its start, and for its length", async () => {
  const windows = fc.record({
    start: fc.constantFrom('00:00', '01:45', '02:00', '02:15', '03:00', '12:00', '23:30'),
    durationMinutes: fc.integer({ min: 1, max: 1200 }),
    timeZone: fc.constantFrom(...ZONES),
    days: fc.subarray(DAYS, { minLength: 1 }),
  });
  const times = fc.tuple(fc.constantFrom(...CHANGES), fc.integer({ min: -4000, max: 2000 }));
  const property = fc.property(windows, times, (given, [change, minutes]) => {
    const now = change + minutes * MINUTE;
    const next = nextOpen(given, now);
    const opens =
      next > now ? next : nextOpen({ ...given, durationMinutes: 1 }, now - (given.durationMinutes - 1) * MINUTE);
    const end = opens + given.durationMinutes * MINUTE;
    const shown = (time) => /^(\w+).*(\d\d:\d\d)$/.exec(clocks.get(given.timeZone).format(time)).slice(1);
    const [day, time] = shown(opens);
    expect(given.days).toContain(day);
    if (time !== given.start) {
      // The clocks have skipped the start, so it is when they would have shown it with the offset of two hours earlier.
      const [hours, rest] = shown(opens - 120 * MINUTE)[1].split(':');
      expect(`${String((Number(hours) + 2) % 24).padStart(2, '0')}:${rest}`).toBe(given.start);
    }
    expect(now).toBeLessThan(end);
    expect(opens - now).toBeLessThanOrEqual((7 * 24 + 1) * 60 * MINUTE);
    expect(nextOpen(given, end - 1)).toBe(end - 1);
    expect(nextOpen(given, end)).toBeGreaterThan(end);
    for (let earlier = now; earlier < opens; earlier += 15 * MINUTE) {
      const quarter = Math.ceil(earlier / (15 * MINUTE)) * 15 * MINUTE;
      const [itsDay, itsTime] = shown(quarter);
      const isRepeat = [30, 60].some((back) => shown(quarter - back * MINUTE)[1] === itsTime);
      if (quarter < opens && itsTime === given.start && !isRepeat) expect(given.days).not.toContain(itsDay);
    }
  });
  await fc.assert(property, { seed: 21, numRuns: 200 });
});

test('a window in an unknown time zone never opens', () => {
  expect(timeZoneProblem('Europe/Berlin')).toBeUndefined();
  expect(timeZoneProblem('Berlin')).toMatch(/not an IANA time zone/);
  expect(nextOpen(window('02:00', 60, 'Berlin'), 0)).toBe(Infinity);
});

test.each([
  window('24:00', 1),
  window('2:00', 1),
  window('02:00', 0),
  window('02:00', 10_081),
  window('02:00', 1, 'UTC', 'Sat'),
])('%j is refused', (given) => expect(MaintenanceWindow.safeParse(given).success).toBe(false));

test('a window is no part of a revision', () => {
  expect(controlPlaneRevision(controlPlane({ maintenanceWindow: NIGHT }).spec)).toBe(
    controlPlaneRevision(controlPlane().spec),
  );
  expect(etcdRevision(etcdCluster({ maintenanceWindow: NIGHT }).spec)).toBe(etcdRevision(etcdCluster().spec));
});
