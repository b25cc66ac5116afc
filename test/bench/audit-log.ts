import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The requests in a sandbox's audit log since a time, oldest first. */
export function requestsSince(paths, since) {
  const { logs, auditLog } = paths;
  // The API server sets the log aside at 100 MB.
  const earlier = globSync(join(logs, 'audit-*.log')).sort().slice(-1);
  const log = Buffer.concat([...earlier, auditLog].map((file) => readFileSync(file)));
  const entries = [];
  // From the end, since the whole may be too long for a string.
  for (let end = log.lastIndexOf('\n'); end > 0;) {
    const start = log.lastIndexOf('\n', end - 1);
    const entry = JSON.parse(log.toString('utf8', start + 1, end));
    if (Date.parse(entry.stageTimestamp) < since) break;
    entries.push(entry);
    end = start;
  }
  return entries.reverse();
}

export const isWrite = ({ verb }) => !['get', 'list', 'watch'].includes(verb);
