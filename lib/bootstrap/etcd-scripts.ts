import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import type { EtcdStart } from './etcd.ts';

/** The files of `etcd-machine/`, made small: EC2 allows 16 KiB of user data, and keys and certificates can fill half. */

export const ETCD_UNIT = source('etcd.service');

const packed = new Map<string, Buffer>();

/** `prepare.sh`, compressed, after commands that write to /etc/etcd those scripts which this machine needs. */
export function packScripts(start: EtcdStart['kind'], installs: boolean): Buffer {
  const names = ['common', 'setup', 'start', ...(start === 'found' ? [] : [start]), ...(installs ? ['install'] : [])];
  const key = names.join();
  const archive =
    packed.get(key) ?? gzipSync([...names.map(writeCommand), source('prepare.sh')].join(''), { level: 9 });
  packed.set(key, archive);
  return archive;
}

function writeCommand(name: string): string {
  return `cat >"\${QUORATE_ROOT:-}/etc/etcd/${name}.sh" <<'EOF'\n${source(`${name}.sh`)}EOF\n`;
}

/** Without comments, blank lines and indentation. */
function source(name: string): string {
  return readFileSync(new URL(`etcd-machine/${name}`, import.meta.url), 'utf8').replace(/^ *(#.*)?\n|^ +/gm, '');
}
