import { describe, expect, test } from 'vitest';
import { isOlder } from '../../lib/api/versions.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { testFlagsOf } from '../support/programs/etcd-flags.ts';

const programs = await ensurePrograms();
const versions = Object.keys(programs.etcd).filter((version) => !isOlder(version, '3.5'));

test('QUORATE_ETCD_DIRS has etcd 3.5, 3.6 and 3.7', () => {
  expect(versions.map((version) => version.slice(0, 3))).toEqual(expect.arrayContaining(['3.5', '3.6', '3.7']));
});

describe.for(versions)('etcd %s', (version) => testFlagsOf(programs, version));
