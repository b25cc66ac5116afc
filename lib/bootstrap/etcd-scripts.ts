import { gzipSync } from 'node:zlib';
import { memoizeBy } from '../cache/memoize.ts';
import type { EtcdStart } from './etcd.ts';
import { readMinified } from './shell.ts';

/** Minifies the files of `etcd-machine/`. EC2 allows 16 KiB of user data, and keys and certificates can fill half. */

export const ETCD_UNIT = source('etcd.service');

const gzip = memoizeBy(
  (names) => names.join(),
  (names: string[]) => gzipSync([...names.map(writeCommand), source('prepare.sh')].join(''), { level: 9 }),
);

/** One gzipped script that writes the scripts which this machine needs to /etc/etcd, and then runs `prepare.sh`. */
export function packScripts(start: EtcdStart['kind'], installs: boolean): Buffer {
  return gzip(['common', 'setup', 'start', ...(start === 'found' ? [] : [start]), ...(installs ? ['install'] : [])]);
}

function writeCommand(name: string): string {
  return `cat >"\${QUORATE_ROOT:-}/etc/etcd/${name}.sh" <<'EOF'\n${source(`${name}.sh`)}EOF\n`;
}

function source(name: string): string {
  return readMinified(new URL(`etcd-machine/${name}`, import.meta.url));
}
