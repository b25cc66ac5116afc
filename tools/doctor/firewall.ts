import { BlockList, isIPv4 } from 'node:net';
import { z } from 'zod';
import { CLIENT_PORT, PEER_PORT } from '../../lib/etcd/endpoints.ts';

/** Reads from a provider's manifests who may connect to etcd machines. */

export type Source = 'etcd machines' | 'API servers' | "Quorate's workers";
export type PortState = 'open' | 'closed' | 'unknown';

export interface Connection {
  source: Source;
  port: number;
}

export const CONNECTIONS: readonly Connection[] = [
  { source: 'etcd machines', port: PEER_PORT },
  { source: 'etcd machines', port: CLIENT_PORT },
  { source: 'API servers', port: CLIENT_PORT },
  { source: "Quorate's workers", port: CLIENT_PORT },
];

/** A rule that admits TCP. `perhaps` is for sources that it names in a way that only the cloud can resolve. */
interface Rule {
  ports: [first: number, last: number];
  admits: Source[];
  perhaps?: Source[];
}

export interface Manifests {
  /** The spec of the Cluster's infrastructure object. */
  cluster: unknown;
  /** The spec of each etcd machine. */
  machine: unknown;
  /** Someone other than the provider manages the Cluster's infrastructure. */
  isExternallyManaged: boolean;
}

const IN_CLUSTER: Source[] = ['etcd machines', 'API servers'];
const EVERYONE: Source[] = [...IN_CLUSTER, "Quorate's workers"];
const ALL_PORTS: Rule['ports'] = [0, 65_535];
/** Stands for a security group whose rules are not in the manifests. */
const UNSEEN: Rule = { ports: ALL_PORTS, admits: [], perhaps: EVERYONE };

export function portState(rules: Rule[], { source, port }: Connection): PortState {
  const matching = rules.filter(({ ports: [first, last] }) => first <= port && port <= last);
  if (matching.some(({ admits }) => admits.includes(source))) return 'open';
  return matching.some(({ perhaps }) => perhaps?.includes(source)) ? 'unknown' : 'closed';
}

/** `network` is the range of the cluster's machines, if it is known. */
function fromRange(range: string, network: string | undefined): Omit<Rule, 'ports'> {
  if (range === '0.0.0.0/0') return { admits: EVERYONE };
  if (network === undefined || !isIPv4Range(range) || !isIPv4Range(network)) return { admits: [], perhaps: EVERYONE };
  if (contains(range, network)) return { admits: IN_CLUSTER, perhaps: EVERYONE };
  return { admits: [], perhaps: contains(network, range) ? EVERYONE : ["Quorate's workers"] };
}

const isIPv4Range = (range: string): boolean => isIPv4(/^(.*)\/(3[0-2]|[12]?\d)$/.exec(range)?.[1] ?? '');

function contains(outer: string, inner: string): boolean {
  const [[base = '', bits], [address = '', innerBits]] = [outer.split('/'), inner.split('/')];
  const block = new BlockList();
  block.addSubnet(base, Number(bits));
  return Number(bits) <= Number(innerBits) && block.check(address);
}

const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const texts = list(z.string());
const anything = list(z.unknown());

const AwsPorts = z.object({ protocol: z.string(), fromPort: z.number(), toPort: z.number() });
const Overrides = z.object({ node: z.string().optional() }).optional();
const AwsCluster = z.object({
  network: z
    .object({
      vpc: z.object({ id: z.string(), cidrBlock: z.string(), ipamPool: z.unknown() }).partial().optional(),
      cni: z.object({ cniIngressRules: list(AwsPorts) }).optional(),
      securityGroupOverrides: Overrides,
      additionalNodeIngressRules: list(
        AwsPorts.extend({
          cidrBlocks: texts,
          ipv6CidrBlocks: texts,
          sourceSecurityGroupIds: texts,
          sourceSecurityGroupRoles: texts,
          natGatewaysIPsSource: z.boolean().optional(),
        }),
      ),
    })
    .optional(),
});
const AwsMachine = z.object({
  additionalSecurityGroups: anything,
  networkInterfaces: anything,
  securityGroupOverrides: Overrides,
});
const AWS_DEFAULT_VPC = '10.0.0.0/16';
// Every machine is in the groups `node` and `lb`.
const AWS_ROLES: Record<string, Source[]> = { node: IN_CLUSTER, lb: IN_CLUSTER, controlplane: ['API servers'] };

export function awsRules(manifests: Manifests): Rule[] {
  const { network } = AwsCluster.parse(manifests.cluster ?? {});
  const machine = AwsMachine.parse(manifests.machine ?? {});
  const isReplaced = machine.securityGroupOverrides?.node ?? network?.securityGroupOverrides?.node;
  if (manifests.isExternallyManaged || isReplaced || machine.networkInterfaces.length > 0) return [UNSEEN];
  const { id, ipamPool, cidrBlock = id || ipamPool ? undefined : AWS_DEFAULT_VPC } = network?.vpc ?? {};
  const rulesFor = (
    { protocol, fromPort, toPort }: z.infer<typeof AwsPorts>,
    sources: Omit<Rule, 'ports'>[],
  ): Rule[] => {
    const ports: Rule['ports'] = protocol === '-1' ? ALL_PORTS : [fromPort, toPort];
    return ['-1', 'tcp'].includes(protocol) ? sources.map((source) => ({ ...source, ports })) : [];
  };
  const additional = (network?.additionalNodeIngressRules ?? []).flatMap((rule) => {
    const { sourceSecurityGroupIds: ids, sourceSecurityGroupRoles: roles } = rule;
    const ranges = [...rule.cidrBlocks, ...rule.ipv6CidrBlocks];
    if (rule.natGatewaysIPsSource) return [];
    if (ranges.length > 0)
      return rulesFor(
        rule,
        ranges.map((range) => fromRange(range, cidrBlock)),
      );
    // The provider gives a rule without a source that of the control plane.
    const named = ids.length + roles.length > 0 ? roles : ['controlplane'];
    return rulesFor(rule, [
      { admits: named.flatMap((role) => AWS_ROLES[role] ?? []), perhaps: ids.length > 0 ? EVERYONE : [] },
    ]);
  });
  return [
    ...additional,
    ...(network?.cni?.cniIngressRules ?? []).flatMap((rule) => rulesFor(rule, [{ admits: IN_CLUSTER }])),
    ...(machine.additionalSecurityGroups.length > 0 ? [UNSEEN] : []),
  ];
}

const OpenStackRules = list(
  z.object({
    direction: z.string(),
    etherType: z.string().optional(),
    protocol: z.string().optional(),
    portRangeMin: z.number().optional(),
    portRangeMax: z.number().optional(),
    remoteGroupID: z.string().optional(),
    remoteIPPrefix: z.string().optional(),
    remoteManagedGroups: texts,
  }),
);
// Where two names say the same, the first is that of v1beta1 and the second that of v1beta2.
const PortSecurity = z.object({ disablePortSecurity: z.boolean(), enablePortSecurity: z.boolean() }).partial();
const OpenStackCluster = PortSecurity.extend({
  managedSubnets: list(z.object({ cidr: z.string() })),
  managedNetwork: PortSecurity.optional(),
  managedSecurityGroups: z
    .object({
      allowAllInClusterTraffic: z.boolean().optional(),
      workerNodesSecurityGroupRules: OpenStackRules,
      allNodesSecurityGroupRules: OpenStackRules,
      clusterNodesSecurityGroupRules: OpenStackRules,
    })
    .nullish(),
});
const OpenStackMachine = z.object({
  securityGroups: anything,
  ports: list(PortSecurity.extend({ securityGroups: anything })),
});
const OPENSTACK_GROUPS: Record<string, Source[]> = { worker: ['etcd machines'], controlplane: ['API servers'] };

const lacksPortSecurity = (settings: z.infer<typeof PortSecurity> = {}): boolean =>
  settings.disablePortSecurity === true || settings.enablePortSecurity === false;

export function openStackRules(manifests: Manifests): Rule[] {
  const cluster = OpenStackCluster.parse(manifests.cluster ?? {});
  const { securityGroups, ports } = OpenStackMachine.parse(manifests.machine ?? {});
  const groups = cluster.managedSecurityGroups;
  // A port with groups of its own does not get the managed one.
  const isReplaced = ports.some((port) => port.securityGroups.length > 0);
  const isUnfiltered = [cluster, cluster.managedNetwork, ...ports].some(lacksPortSecurity);
  if (!groups || manifests.isExternallyManaged || isReplaced || isUnfiltered) return [UNSEEN];
  const listed = [
    ...groups.workerNodesSecurityGroupRules,
    ...groups.allNodesSecurityGroupRules,
    ...groups.clusterNodesSecurityGroupRules,
  ].filter(({ direction, protocol }) => direction === 'ingress' && /^(tcp|6|any|)$/i.test(protocol ?? ''));
  const rules = listed.map((rule): Rule => {
    const ports: Rule['ports'] = [rule.portRangeMin ?? 0, rule.portRangeMax || ALL_PORTS[1]];
    if (rule.remoteGroupID || rule.etherType === 'IPv6') return { ...UNSEEN, ports };
    if (rule.remoteManagedGroups.length > 0)
      return { ports, admits: rule.remoteManagedGroups.flatMap((group) => OPENSTACK_GROUPS[group] ?? []) };
    return { ports, ...fromRange(rule.remoteIPPrefix || '0.0.0.0/0', cluster.managedSubnets[0]?.cidr) };
  });
  return [
    ...rules,
    ...(groups.allowAllInClusterTraffic ? [{ ports: ALL_PORTS, admits: IN_CLUSTER }] : []),
    ...(securityGroups.length > 0 ? [UNSEEN] : []),
  ];
}
