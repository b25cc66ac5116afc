import { LATEST } from '../../../lib/api/fields.ts';
import type { RestorableRange } from '../../../lib/api/maintenance.ts';
import { relative, timeRange } from '../../dashboard/page/format.js';

/** What `restore --to` says before it asks. Only a worker can read the log, and it has the last word on the time. */
export function lossWithTime(ranges: RestorableRange[] = [], time: string, now = Date.now()): string[] {
  const known =
    ranges.length > 0
      ? `The times that can be restored are ${ranges.map(timeRange).join(', and ')}.`
      : 'Status shows no times that can be restored.';
  if (time === LATEST)
    return [
      `etcd goes back to the end of its log of changes. ${known}`,
      'What is lost: Every write that is not in the log.',
    ];
  const at = Date.parse(time);
  const isCovered = ranges.some(
    ({ from, until }) => Date.parse(from) <= at && (until === undefined || at <= Date.parse(until)),
  );
  return [
    `etcd goes back to ${time}, which was ${relative(time, now)}.`,
    ...(isCovered ? [] : [`${known} The restore is refused unless the storage has this one after all.`]),
    'What is lost: Every write since then.',
  ];
}
