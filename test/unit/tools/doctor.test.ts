import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readViews } from '../../../functions/view/read.ts';
import { awsRules, CONNECTIONS, openStackRules, portState } from '../../../tools/doctor/firewall.ts';
import { Objects } from '../../../tools/doctor/objects.ts';
import { checkRoutes } from '../../../tools/doctor/routes.ts';
import { readSetup } from '../../../tools/doctor/setup.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { readLive } from '../../../tools/plan/live.ts';
import { KEY, manifests } from '../../../tools/simulator/cluster/manifests.ts';
import { plainNames } from '../../../tools/simulator/cluster/plain-names.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';
import { begin } from '../../../tools/simulator/engine/simulation.ts';

/** In order: between members on 2380 and on 2379, then from API servers and from Quorate's workers. */
const portStates = (read, cluster, machine = {}, isExternallyManaged = false) =>
  CONNECTIONS.map((each) => portState(read({ cluster, machine, isExternallyManaged }), each)).join(' ');

const CLOSED = 'closed closed closed closed';
const UNKNOWN = 'unknown unknown unknown unknown';
const INSIDE = 'open open open closed';

describe("AWS's rules", () => {
  const rule = (fields) => ({ protocol: 'tcp', fromPort: 2379, toPort: 2380, ...fields });
  const node = rule({ sourceSecurityGroupRoles: ['node'] });
  const having = (rules, network = {}) => ({ network: { additionalNodeIngressRules: rules, ...network } });
  const from = (range, vpc?) => having([rule({ cidrBlocks: [range] })], { vpc });

  test.each([
    ['none', {}, CLOSED],
    ["those of the control plane's group", { network: { additionalControlPlaneIngressRules: [node] } }, CLOSED],
    ['from the role node, which API servers have too', having([node]), INSIDE],
    ['without a source', having([rule({})]), 'closed closed open closed'],
    ['for the client port alone', having([{ ...node, toPort: 2379 }]), 'closed open open closed'],
    ['for UDP', having([{ ...node, protocol: 'udp' }]), CLOSED],
    ['for every protocol', having([{ ...node, protocol: '-1', fromPort: -1, toPort: -1 }]), INSIDE],
    ["among the network plug-in's", { network: { cni: { cniIngressRules: [rule({})] } } }, INSIDE],
    ['from anywhere', from('0.0.0.0/0'), 'open open open open'],
    ['from a range around the default VPC', from('10.0.0.0/8'), 'open open open unknown'],
    ['from a part of the VPC', from('10.0.1.0/24'), UNKNOWN],
    ['from outside the VPC', from('10.0.0.0/16', { cidrBlock: '10.1.0.0/16' }), 'closed closed closed unknown'],
    ['from a range, in a VPC that exists', from('10.0.0.0/16', { id: 'vpc-1' }), UNKNOWN],
    ['from what is no range', from('10.0.0.0/99'), UNKNOWN],
    [
      'from a range, which hides the roles',
      having([{ ...node, cidrBlocks: ['192.0.2.0/24'] }]),
      'closed closed closed unknown',
    ],
    ['from a group by its ID', having([rule({ sourceSecurityGroupIds: ['sg-1'] })]), UNKNOWN],
    ['for a group that is overridden', having([node], { securityGroupOverrides: { node: 'sg-1' } }), UNKNOWN],
  ])('%s', (_, cluster, expected) => expect(portStates(awsRules, cluster)).toBe(expected));

  test('groups that the manifests only name decide nothing', () => {
    const machine = { additionalSecurityGroups: [{ id: 'sg-1' }] };
    expect(portStates(awsRules, {}, machine)).toBe(UNKNOWN);
    expect(portStates(awsRules, having([node]), machine)).toBe('open open open unknown');
    expect(portStates(awsRules, having([node]), {}, true)).toBe(UNKNOWN);
  });

  test('a port is open exactly if the range of some rule holds it', async () => {
    const port = fc.integer({ min: 2376, max: 2383 });
    const property = fc.property(fc.array(fc.tuple(port, port), { maxLength: 4 }), (ranges) => {
      const cluster = having(ranges.map(([fromPort, toPort]) => ({ ...node, fromPort, toPort })));
      const open = (wanted) => (ranges.some(([first, last]) => first <= wanted && wanted <= last) ? 'open' : 'closed');
      expect(portStates(awsRules, cluster)).toBe(`${open(2380)} ${open(2379)} ${open(2379)} closed`);
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe("OpenStack's rules", () => {
  const rule = (fields) => ({
    direction: 'ingress',
    protocol: 'tcp',
    portRangeMin: 2379,
    portRangeMax: 2380,
    ...fields,
  });
  const both = rule({ remoteManagedGroups: ['worker', 'controlplane'] });
  const groups = (managedSecurityGroups, rest = {}) => ({ managedSecurityGroups, ...rest });
  const having = (one, rest?) => groups({ workerNodesSecurityGroupRules: [one] }, rest);

  test.each([
    ['none', groups({}), CLOSED],
    ['without managed groups', {}, UNKNOWN],
    ['that allow all inside', groups({ allowAllInClusterTraffic: true }), INSIDE],
    ['from both groups', having(both), INSIDE],
    ['for all nodes, in v1beta1', groups({ allNodesSecurityGroupRules: [both] }), INSIDE],
    ['for all nodes, in v1beta2', groups({ clusterNodesSecurityGroupRules: [both] }), INSIDE],
    ['for the control plane', groups({ controlPlaneNodesSecurityGroupRules: [both] }), CLOSED],
    ['from workers alone', having(rule({ remoteManagedGroups: ['worker'] })), 'open open closed closed'],
    ['for egress', having({ ...both, direction: 'egress' }), CLOSED],
    ['for IP-in-IP', having({ direction: 'ingress', protocol: '4' }), CLOSED],
    ['without a protocol, ports or a source', having({ direction: 'ingress' }), 'open open open open'],
    [
      'from the subnet',
      having(rule({ remoteIPPrefix: '10.6.0.0/24' }), { managedSubnets: [{ cidr: '10.6.0.0/24' }] }),
      'open open open unknown',
    ],
    ['without port security', groups({}, { managedNetwork: { enablePortSecurity: false } }), UNKNOWN],
  ])('%s', (_, cluster, expected) => expect(portStates(openStackRules, cluster)).toBe(expected));

  test("a machine's groups add to the managed one, and a port's replace it", () => {
    const securityGroups = [{ id: 'a' }];
    expect(portStates(openStackRules, having(both), { securityGroups })).toBe('open open open unknown');
    expect(portStates(openStackRules, having(both), { ports: [{ securityGroups }] })).toBe(UNKNOWN);
  });
});

describe('the routes, from the status that the workers write', () => {
  async function routes(given, lines, overdue?) {
    const simulation = begin(manifests(given.split(' ')));
    expect(await converge(simulation)).toBe('converged');
    for (const line of lines) await perform(simulation, line);
    const { kube } = modelClients(simulation.state);
    const setup = await readSetup(new Objects(kube, []), await readLive(kube, KEY), []);
    const outcomes = checkRoutes(setup, (await readViews(kube, KEY, overdue))[0]);
    expect(outcomes.filter(({ from }) => from !== 'workers')).toEqual([]);
    return outcomes.map(({ result, message }) => plainNames(`${result}: ${message}`));
  }
  const reached = /^passed: Quorate's workers reach demo-(etcd|cp)-\d at https:.*:2379\.$/;
  const forwarded = /^passed: Quorate's workers reach demo-(etcd|cp)-\d by a port-forward/;
  const cutOff = ['stop etcd-1 quorate', 'stop etcd-2 quorate', 'stop etcd-3 quorate', 'wait 20'];

  test.each([
    ['etcd=3 cp=1', [], [reached, reached, reached]],
    ['cp=3', [], [forwarded, forwarded, forwarded]],
    [
      'cp=3 direct',
      ['stop cp-2 quorate', 'wait 20'],
      [reached, /^failed: .*can't reach demo-cp-2 .*may well be running/, reached],
    ],
    ['etcd=3 cp=1', ['stop etcd-2 quorate', 'wait 20'], [reached, /^failed: .*can't reach demo-etcd-2 at/, reached]],
    [
      'etcd=3 cp=1',
      ['stop etcd-2 power', 'wait 20'],
      [reached, /^failed: .*no answer from demo-etcd-2 .*no other member/, reached],
    ],
    [
      'etcd=3 cp=1',
      ['stop etcd-3 peers', 'wait 20'],
      [reached, reached, /^warning: .*reach demo-etcd-3 .*not healthy/],
    ],
    ['etcd=1 cp=1 stable', ['route lost', 'wait 20'], [forwarded]],
    [
      'etcd=1 cp=1 stable',
      ['route lost', 'set etcd endpoint-mode Direct', 'wait 20'],
      [/^failed: .*only through the API/, forwarded],
    ],
    ['etcd=3 cp=1', cutOff, [/^failed: .*:2379 does not answer/]],
  ])('%s, after %j', async (given, lines, expected) => {
    expect(await routes(given, lines)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });

  test('a stale status passes nothing', async () => {
    const overdue = { reason: 'NoWatcher', message: 'No watcher runs.', since: '2025-01-01T00:00:00Z' };
    expect(await routes('etcd=3 cp=1', [], overdue)).toEqual([expect.stringMatching(/^unchecked: .*No watcher runs/)]);
  });
});
