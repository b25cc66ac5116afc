import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import {
  acknowledgementMessage,
  formatMemberList,
  memberListIn,
  memberListMessage,
  parseMemberList,
  ROUTE_PORTS,
} from '../../../lib/etcd/member-list.ts';
import { messageIn, roleName } from '../../../lib/etcd/messages.ts';

const [A, B] = ['https://192.0.2.1:2379', 'https://192.0.2.2:2379'];
const TEXT = `number 7\ncluster 18446744073709551615\nvoter ${A}\nvoter ${B}\nroute ${A} 2401\nroute ${B} 2400\n`;

const url = fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain()).map(clientUrl);
const lists = fc.record(
  {
    number: fc.integer({ min: 1, max: 10 ** 15 - 1 }),
    clusterId: fc.bigInt(1n, 2n ** 64n - 1n).map((id) => id.toString(16)),
    voters: fc.uniqueArray(url, { minLength: 1, maxLength: 7 }),
    routes: fc.dictionary(url, fc.integer({ min: ROUTE_PORTS.first, max: ROUTE_PORTS.last })),
  },
  { requiredKeys: ['number', 'voters', 'routes'] },
);
const forAllLists = (check) => fc.assert(fc.property(lists, check), { seed: 20 });

test('a list has the text that running machines read', () => {
  const list = { number: 7, clusterId: 'ffffffffffffffff', voters: [B, A], routes: { [B]: 2400, [A]: 2401 } };
  expect(formatMemberList(list)).toBe(TEXT);
  expect(formatMemberList({ number: 1, voters: [A], routes: {} })).toBe(`number 1\nvoter ${A}\n`);
});

test.for([
  ['nothing', ''],
  ['no voter', 'number 1\ncluster 2\n'],
  ['no number', `voter ${A}\n`],
  ['a negative number', TEXT.replace('7', '-7')],
  ['a number too large to count on from', TEXT.replace('7', '9'.repeat(16))],
  ['a cluster ID in hexadecimal', TEXT.replace(/cluster \d+/, 'cluster ff')],
  ['a last line that is cut off', TEXT.slice(0, -1)],
  ['an unknown line', `${TEXT}learner ${A}\n`],
  ['text before it', `\n${TEXT}`],
  ['a voter after a route', `${TEXT}voter ${A}\n`],
  ['a route without a port', `${TEXT}route ${A}\n`],
  ['carriage returns', TEXT.replaceAll('\n', '\r\n')],
])('text with %s is not a list', ([, text]) => {
  expect(parseMemberList(text)).toBeUndefined();
});

test("any list survives the way through a role's name, in either kind of message", async () => {
  await forAllLists((list) => {
    for (const message of [memberListMessage(list), acknowledgementMessage('ip-192-0-2-9.ec2.internal', list)]) {
      const read = messageIn(roleName(message));
      expect(read).toEqual(message);
      expect(memberListIn(read)).toEqual({ ...list, voters: list.voters.toSorted() });
    }
  });
});

test('the order of voters and routes makes no difference to a message', async () => {
  await forAllLists((list) => {
    const routes = Object.fromEntries(Object.entries(list.routes).toReversed());
    expect(memberListMessage({ ...list, voters: list.voters.toReversed(), routes })).toEqual(memberListMessage(list));
  });
});

test('an acknowledgement fits no other list, even with the same number', async () => {
  await forAllLists((list) => {
    const other = 'https://other.invalid:2379';
    const changes = [{ clusterId: '0' }, { voters: [...list.voters, other] }, { routes: { [other]: 2400 } }];
    for (const change of changes) {
      expect(acknowledgementMessage('node', { ...list, ...change })).not.toEqual(acknowledgementMessage('node', list));
    }
  });
});
