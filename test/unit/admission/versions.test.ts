import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { blind, machineOf, NOW, request, seeing } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster } from '../../support/objects/api-objects.ts';

const OK = /^allowed$/;
const outcome = async (written, stored, lookup) =>
  (await validate(request(written, stored), lookup, NOW)).status?.message ?? 'allowed';
const members = (versions) => versions.map((version, id) => ({ id: `${id}`, machine: `m${id}`, version }));

describe('a Kubernetes version', () => {
  const booted = (version, metadata?) => machineOf(controlPlane({ version }), 1, metadata);
  const stuck = (version) => ({ ...booted(version), status: { phase: 'Provisioned' } });
  const moved = (version) => ({ ...booted(version), status: undefined });
  const deleting = (version) => booted(version, { deletionTimestamp: '2029-01-01T00:00:00Z' });
  const change = (from, to, lookup) => outcome(controlPlane({ version: to }), controlPlane({ version: from }), lookup);

  test.each([
    ['rises by a minor', 'v1.33.4', '1.34.3', [booted('v1.33.4')], OK],
    ['goes back a patch', 'v1.33.4', 'v1.33.1', [booted('v1.33.4')], OK],
    ['has a suffix', 'v1.33.4+rke2r1', 'v1.34.0-eks-1', [booted('v1.33.4+rke2r1')], OK],
    [
      'skips a minor',
      'v1.33.4',
      'v1.35.0-rc.1',
      [booted('v1.33.4')],
      /^spec.version: "v1.35.0-rc.1" skips.*Machine demo-cp-1 runs v1.33.4. Upgrade to 1.34 first/,
    ],
    ['changes its major', 'v1.33.4', 'v2.33.4', [booted('v1.33.4')], /skips/],
    ['is compared as numbers', 'v1.99.0', 'v1.100.0', [booted('v1.99.0')], OK],
    ['rises again in mid-rollout', 'v1.34.3', 'v1.35.0', [booted('v1.34.3'), booted('v1.33.4')], /skips/],
    [
      'rises again while the last old machine goes',
      'v1.34.3',
      'v1.35.0',
      [booted('v1.34.3'), deleting('v1.33.4')],
      /skips/,
    ],
    [
      'goes back a minor',
      'v1.34.3',
      'v1.33.4',
      [booted('v1.34.3')],
      /"v1.33.4" goes back.*is 1.34: Machine demo-cp-1 runs v1.34.3. Use 1.34 or 1.35/,
    ],
    ['reverts a rollout', 'v1.34.3', 'v1.33.4', [booted('v1.34.3'), booted('v1.33.4')], OK],
    ['reverts too late', 'v1.34.3', 'v1.33.4', [booted('v1.34.3'), deleting('v1.33.4')], /goes back/],
    ['reverts too far', 'v1.34.3', 'v1.32.0', [booted('v1.34.3'), booted('v1.33.4')], /goes back/],
    ['corrects a first one that never booted', 'v1.99.0', 'v1.33.4', [stuck('v1.99.0')], OK],
    ['corrects one that was too old to boot', 'v1.3.4', 'v1.33.4', [stuck('v1.3.4')], OK],
    ['is checked just after a move', 'v1.33.4', 'v1.35.0', [moved('v1.33.4')], /skips/],
    ['is not checked when only its spelling changes', '1.35.0', 'v1.35.0', [booted('v1.33.4')], OK],
  ])('that %s', async (_, from, to, machines, expected) => {
    expect(await change(from, to, seeing(...machines))).toMatch(expected);
  });

  test('is checked against the stored spec when the Machines are unreadable', async () => {
    expect(await change('v1.33.4', 'v1.34.3', blind())).toMatch(OK);
    expect(await change('v1.33.4', 'v1.35.0', blind())).toMatch(/skips.*the stored spec has v1.33.4/);
    expect(await change('v1.33.4', 'v1.32.0', blind())).toMatch(/goes back/);
  });

  test('can always return to the oldest that runs, whatever was asked for since', async () => {
    const versions = fc
      .tuple(fc.integer({ min: 22, max: 40 }), fc.nat(9))
      .map(([minor, patch]) => `v1.${minor}.${patch}`);
    await fc.assert(
      fc.asyncProperty(fc.array(versions, { minLength: 1 }), versions, async (running, asked) => {
        const [oldest] = running.toSorted((a, b) => a.localeCompare(b, 'en', { numeric: true }));
        const machines = [...running.map((version) => booted(version)), stuck(asked)];
        expect(await change(asked, oldest, seeing(...machines))).toMatch(OK);
      }),
      { seed: 6, numRuns: 200 },
    );
  });
});

describe('an etcd version', () => {
  const CASES = [
    ['3.4.15', '3.5.0', ['3.4.15'], OK],
    ['3.4.15', 'v3.6.5', ['3.4.15'], /"v3.6.5" skips.*member m0 runs 3.4.15. Upgrade to 3.5 first/],
    ['3.5.32', '3.6.5', ['3.5.32', '3.4.15'], /skips/],
    ['3.5.32', '3.6.5', ['3.5.32', '3.5.31'], /needs every member at 3.5.32 or later: member m1 runs 3.5.31/],
    ['3.5.9', '3.6.0-rc.0', ['3.5.9'], /needs every member at 3.5.32/],
    ['3.6.10', '3.7.0', ['3.6.10'], /needs every member at 3.6.11/],
    ['3.5.9', '3.5.21', ['3.5.9'], OK],
    ['3.5.32', '3.6.5', ['3.5.32', '3.5.100', undefined], OK],
    ['3.6.5', '3.5.32', ['3.6.5'], /goes back/],
    ['3.6.5', '3.5.32', ['3.6.5', '3.5.32'], OK],
    ['3.5.99', '3.4.16', ['3.4.15', undefined], OK],
  ];

  test.each(CASES)('from %s to %s, with members at %j', async (from, to, running, expected) => {
    const stored = etcdCluster({ version: from }, {}, { members: members(running) });
    expect(await outcome(etcdCluster({ version: to }), stored, seeing())).toMatch(expected);
  });

  test.each(CASES)('stacked, from %s to %s, with members at %j', async (from, to, running, expected) => {
    const tagged = (imageTag) => ({ kubeadmConfigSpec: { clusterConfiguration: { etcd: { local: { imageTag } } } } });
    const stored = controlPlane(tagged(from), {}, { etcdMembers: members(running) });
    expect(await outcome(controlPlane(tagged(to)), stored, seeing())).toMatch(expected);
  });

  const stacked = (version, imageTag?, running?) =>
    controlPlane(
      { version, kubeadmConfigSpec: { clusterConfiguration: { etcd: { local: { imageTag } } } } },
      {},
      running && { etcdMembers: members(running) },
    );
  const changeStacked = (written, stored) => outcome(written, stored, seeing(machineOf(stored, 1)));

  test.each([
    ...['3.6.14-0', 'v3.6.14_fips', 'fips-3.6.14', '3.6.14-0@sha256:ab12'].map((tag) => [tag, `"${tag}" skips`]),
    ...['latest', '3.6', 'build-7'].map((tag) => [tag, `"${tag}" does not show etcd's version`]),
    ['v3.5.33_fips', 'allowed'],
  ])('over stacked etcd 3.4, the tag %s gets: %s', async (tag, expected) => {
    for (const running of [['3.4.15'], undefined])
      expect(await changeStacked(stacked('v1.33.4', tag), stacked('v1.33.4', '3.4.15-0', running))).toContain(expected);
  });

  test("a tag that can't be read may start a cluster, and may stay", async () => {
    expect(await outcome(stacked('v1.33.4', 'latest'), undefined, seeing())).toMatch(OK);
    expect(await outcome(stacked('v1.33.4', 'latest'), stacked('v1.33.4'), seeing())).toMatch(OK);
    expect(await changeStacked(stacked('v1.34.3', 'latest'), stacked('v1.33.4', 'latest', ['3.5.21']))).toMatch(OK);
  });

  test.each([
    [
      'a new minor, too early',
      ['v1.33.4'],
      ['v1.34.3'],
      '3.5.21',
      /^spec.version: "v1.34.3" makes kubeadm run etcd 3.6, which needs every member at 3.5.32 or later: member m0 runs 3.5.21.*imageTag/,
    ],
    ['a new minor, from the last patch', ['v1.33.4'], ['v1.34.3'], '3.5.32', OK],
    ['the minor after that', ['v1.36.3'], ['v1.37.1'], '3.6.8', /etcd 3.7, which needs every member at 3.6.11/],
    ['the same minor', ['v1.32.9'], ['v1.33.4'], '3.5.16', OK],
    ['nothing, since a tag is added', ['v1.33.4'], ['v1.34.3', '3.5.21-0'], '3.5.21', OK],
    ['a new minor, as the tag goes', ['v1.33.4', '3.5.32-0'], ['v1.34.3'], '3.5.32', OK],
    [
      'two minors, as the tag goes',
      ['v1.34.3', '3.4.15-0'],
      ['v1.34.3'],
      '3.4.15',
      /imageTag: null makes kubeadm run etcd 3.6, which skips/,
    ],
    ['an older minor, as the tag goes', ['v1.33.4', '3.6.5-0'], ['v1.33.4'], '3.6.5', /etcd 3.5, which goes back/],
    ['nothing, since the image has an etcd of its own', ['v1.33.4'], ['v1.34.3'], '3.4.16', OK],
  ])('without a tag, kubeadm picks %s', async (_, [from, oldTag], [to, tag], running, expected) => {
    expect(await changeStacked(stacked(to, tag), stacked(from, oldTag, [running]))).toMatch(expected);
  });

  test('may change freely until etcd has run, and is then compared with the stored spec if no member answers', async () => {
    const written = etcdCluster({ version: '3.6.5' });
    expect(await outcome(written, etcdCluster(), seeing())).toMatch(OK);
    const silent = etcdCluster({}, {}, { endpoints: ['https://a:2379'], members: members([undefined]) });
    expect(await outcome(written, silent, seeing())).toMatch(/skips.*the stored spec has 3.4.15/);
  });
});
