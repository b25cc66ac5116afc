import { basename } from 'node:path';
import { gzipSync } from 'node:zlib';
import { memoizeBy } from '../cache/memoize.ts';
import type { EtcdStart } from './etcd.ts';
import { readMinified } from './shell.ts';

/** Minifies the files of `etcd-machine/`. EC2 allows 16 KiB of user data, and keys and certificates can fill half. */

export const ETCD_UNIT = source('etcd.service');

/** These are needed only once the member has its data. */
const FOR_RUNNING = ['start', '../certificate', 'member-certificate'];

/** Commands that write those scripts. A machine that restores a backup, whose data is fullest, gets them from the storage. */
export const WRITE_RUNNING_SCRIPTS = FOR_RUNNING.map(writeCommand).join('');

const gzip = memoizeBy(
  (names) => names.join(),
  (names: string[]) => gzipSync([...names.map(writeCommand), source('prepare.sh')].join(''), { level: 9 }),
);

/** One gzipped script that writes the scripts which this machine needs to /etc/etcd, and then runs `prepare.sh`. */
export function packScripts(start: EtcdStart['kind'], installs: boolean): Buffer {
  const forStart = { found: FOR_RUNNING, join: [...FOR_RUNNING, 'join'], restore: ['restore'] }[start];
  return gzip(['common', 'setup', ...forStart, ...(installs ? ['install'] : [])]);
}

function writeCommand(name: string): string {
  return `cat >"\${QUORATE_ROOT:-}/etc/etcd/${basename(name)}.sh" <<'EOF'\n${source(`${name}.sh`)}EOF\n`;
}

function source(name: string): string {
  return readMinified(new URL(`etcd-machine/${name}`, import.meta.url));
}
