import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { FLAG_TYPES } from '../../../lib/etcd/flag-types.ts';
import { ETCD_FLAGS, hasFlag } from '../../../lib/etcd/flags.ts';

/** Tests that hold the table of etcd's flags against a real etcd. With `--version`, it parses its flags and exits. */

// A flag of one type takes the first value and refuses the others, which tells it from a flag of any other type.
const PROBES = {
  boolean: ['true', '2'],
  integer: ['-2', '1s'],
  unsigned: ['4294967296', '-2'],
  unsigned32: ['2', '4294967296'],
  duration: ['1s', '2'],
  gates: ['InitialCorruptCheck=true', 'InitialCorruptCheck'],
  urls: ['http://127.0.0.1:1', '127.0.0.1'],
};
const NUMBERS = ['', '0', '+1', '-1', '8Gi', '1e3', '1.5', '0x1F', '017', '08', '1_000', '1__0', ' 1', '9'.repeat(19)];
const SPELLINGS = {
  'quota-backend-bytes': NUMBERS,
  'snapshot-count': NUMBERS,
  'enable-pprof': ['', 'yes', 'T', 'True', 'tRUE', '0'],
  'backend-batch-interval': ['', '0', '5', '1d', '-1.5h', '.5s', '1h30m', '1µs', '1 s', '9999999h'],
  'listen-metrics-urls': ['', 'http://a', 'http://a:1/metrics', 'a:1', 'https://[::1]:1, http://a:2'],
};
// etcd checks these only as it starts.
const CHECKED_LATER = { 'auto-compaction-retention': '1d', 'log-level': 'verbose', 'tls-min-version': 'TLS1.1' };

export function testFlagsOf(programs, version) {
  const run = (...args) => spawnSync(join(programs.etcd[version], 'etcd'), args, { encoding: 'utf8', timeout: 60_000 });
  const parses = (...args) => run(...args, '--version').status === 0;
  const accepts = (name, value) => FLAG_TYPES[ETCD_FLAGS.get(name).type].accepts(value);
  const known = [...ETCD_FLAGS.keys()].filter((name) => hasFlag(version, name));

  test('has just the flags that the table gives it', () => {
    const { stdout } = run('--help');
    const documented = [...stdout.matchAll(/^ {2}--([\w-]+)/gm)].map(([, name]) => name);
    expect(documented).toContain('quota-backend-bytes');
    const isDefined = (name) => !run(`--${name}=`, '--version').stderr.includes('flag provided but not defined');
    const others = [...new Set([...documented, ...ETCD_FLAGS.keys()])].filter((name) => !known.includes(name));
    expect(others.filter(isDefined)).toEqual([]);
    expect(known.filter((name) => !(ETCD_FLAGS.get(name).type in PROBES) && !isDefined(name))).toEqual([]);
  });

  test('gives each flag the type that the table does', () => {
    const typed = known.flatMap((name) => {
      const [good, bad] = PROBES[ETCD_FLAGS.get(name).type] ?? [];
      return good ? { name, good, bad } : [];
    });
    expect(run(...typed.map(({ name, good }) => `--${name}=${good}`), '--version').stderr).toBe('');
    expect(typed.filter(({ name, bad }) => parses(`--${name}=${bad}`))).toEqual([]);
    expect(typed.filter(({ name, good, bad }) => !accepts(name, good) || accepts(name, bad))).toEqual([]);
  });

  test.for(Object.entries(SPELLINGS))('parses the same values of %s as admission', ([name, values]) => {
    expect(values.filter((value) => accepts(name, value))).toEqual(values.filter((it) => parses(`--${name}=${it}`)));
  });

  test.for(Object.entries(CHECKED_LATER).filter(([name]) => known.includes(name)))(
    'does not start with a %s that admission refuses',
    ([name, value]) => {
      const directory = mkdtempSync(join(tmpdir(), 'quorate-flags-'));
      onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
      const urls = ['listen-client', 'advertise-client', 'listen-peer'].map((it) => `--${it}-urls=http://127.0.0.1:0`);
      const { status, stderr } = run(`--data-dir=${directory}`, ...urls, `--${name}=${value}`);
      expect(accepts(name, value)).toBe(false);
      expect(status).toBeGreaterThan(0);
      expect(stderr).toMatch(/CompactionRetention|(unknown|unrecognized) level|unexpected TLS version/);
    },
  );

  test('refuses a name that is written with its dashes', () => {
    expect(['--snapshot-count=1', '---snapshot-count=1', '----snapshot-count=1'].map((it) => parses(it))).toEqual([
      true,
      false,
      false,
    ]);
  });
}
