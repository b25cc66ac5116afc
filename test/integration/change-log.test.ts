import { test } from 'vitest';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { checkRandomHistory } from '../support/programs/change-log.ts';

const programs = await ensurePrograms();

// test/e2e/long/change-log.test.ts has more seeds, every version of etcd and the edge cases.
test('a replayed random history has what etcd had at that time', () =>
  checkRandomHistory(Object.values(programs.etcd).at(-1), 1));
