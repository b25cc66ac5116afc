import { expect, test } from 'vitest';
import { problemsIn } from '../../../tools/sandbox/demo/upgrade.ts';
import { TO } from '../../../tools/sandbox/demo/versions.ts';

const three = (version) => ({ a: version, b: version, c: version });
const running = { etcd: three(TO.etcd), kubernetes: three(TO.kubernetes) };
const good = { acknowledged: 9, failures: [], lost: [], leaderChanges: [50_000], running };

test.each([
  [{}, []],
  [{ failures: [{ at: 49_100, error: 'dropped' }] }, []],
  [{ failures: [{ at: 48_900, error: 'hung' }] }, ['A write failed: hung.']],
  [{ failures: [{ at: 51_100, error: 'reset' }] }, ['A write failed: reset.']],
  [{ lost: ['write-3'] }, ['Acknowledged writes were lost: write-3.']],
  [{ acknowledged: 0 }, ['No write was acknowledged.']],
  [{ leaderChanges: [1, 2] }, ['The leader changed 2 times, where once is enough.']],
  [{ running: { ...running, etcd: { ...running.etcd, b: '3.4.15' } } }, ['b runs 3.4.15.']],
  [{ running: { ...running, kubernetes: { a: TO.kubernetes } } }, ['1 kubernetes processes run, not 3.']],
])('the demo finds the problems in %j', (change, problems) => {
  expect(problemsIn({ ...good, ...change }, TO)).toEqual(problems);
});
