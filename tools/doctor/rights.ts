import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { GROUP } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';
import { crdName, madeFrom } from './crds.ts';
import { attempt, failed, inWords, isForbidden, passed, unchecked, type Outcome } from './finding.ts';
import type { Setup } from './setup.ts';

/** Asks the API server what the ServiceAccounts may do. The rights of whoever runs this say nothing about theirs. */

/** The verbs that are needed on a resource, which is written as for kubectl: `plural.group/subresource`. */
type Right = [resource: string, verbs: string];

interface Account {
  name: string;
  /** Where it is installed by default. */
  namespace: string;
  needs: { rights: Right[]; remedy: string }[];
}

interface AccessReview extends KubeObject {
  spec: object;
  status?: { allowed: boolean };
}

const SERVICE_ACCOUNTS = resource('v1', 'ServiceAccount');
const ACCESS_REVIEWS = resource<AccessReview>('authorization.k8s.io/v1', 'SubjectAccessReview');
const CONTROL_PLANES = `controlplanes.${GROUP}`;
const ETCD_CLUSTERS = `etcdclusters.${GROUP}`;
const CLUSTERS = 'clusters.cluster.x-k8s.io';
const MACHINES = 'machines.cluster.x-k8s.io';
const CRDS = 'customresourcedefinitions.apiextensions.k8s.io';
const ROLLOUT_POLICIES = `rolloutpolicies.${GROUP}`;
const CLUSTER_SCOPED = [CRDS, ROLLOUT_POLICIES];
const REINSTALL = "Install Quorate's chart again, which restores its roles and their bindings.";

function accountsFor({ controlPlane, maintenance, pools }: Setup): Account[] {
  const kubeadm = (verbs: string): Right[] =>
    isKubeadm(controlPlane) ? [['kubeadmcontrolplanes.controlplane.cluster.x-k8s.io', verbs]] : [];
  const maintained = (verbs: string, subresource = ''): Right[] =>
    maintenance ? [[`etcdmaintenances.${GROUP}${subresource}`, verbs]] : [];
  const shared = (verbs: string): Right[] =>
    [CONTROL_PLANES, ETCD_CLUSTERS, CLUSTERS, MACHINES].map((it) => [it, verbs]);
  const templates = pools.map(({ template }) => template);
  const ofProviders = (machineVerbs?: string): Account['needs'] =>
    [...Map.groupBy(templates, ({ apiGroup }) => apiGroup)].map(([group, kinds]) => ({
      rights: kinds.flatMap((kind): Right[] => [
        [crdName(kind), 'get'],
        ...(machineVerbs ? [[crdName(madeFrom(kind)), machineVerbs] satisfies Right] : []),
      ]),
      remedy: `Add ${group} to the chart's \`rbac.infrastructureGroups\`, and install the chart again.`,
    }));
  const own = (name: string, rights: Right[], others: Account['needs'] = []): Account => ({
    name,
    namespace: 'quorate-system',
    needs: [{ rights, remedy: `${REINSTALL} If you set \`watchNamespace\`, it must be this namespace.` }, ...others],
  });
  const worker: Right[] = [
    [CONTROL_PLANES, 'get list patch'],
    [ETCD_CLUSTERS, 'get list create update patch'],
    [`${CONTROL_PLANES}/status`, 'update'],
    [`${ETCD_CLUSTERS}/status`, 'update'],
    [`etcdbackups.${GROUP}`, 'list create'],
    [`etcdrestores.${GROUP}`, 'list'],
    [ROLLOUT_POLICIES, 'list patch'],
    [CLUSTERS, 'get list'],
    [MACHINES, 'get list create patch delete'],
    ['kubeadmconfigs.bootstrap.cluster.x-k8s.io', 'get list create patch delete'],
    ['secrets', 'get create update patch delete'],
    ['configmaps', 'get create update'],
    [CRDS, 'get'],
    ...kubeadm('get list patch'),
    ...maintained('list patch'),
    ...maintained('update', '/status'),
  ];
  const watcher: Right[] = [
    ...shared('list watch'),
    ['secrets', 'list watch'],
    ['configmaps', 'list watch'],
    [ROLLOUT_POLICIES, 'list watch'],
    ...kubeadm('list watch'),
    ...maintained('list watch'),
  ];
  const quorate = [
    own('quorate-worker', worker, ofProviders('get create patch delete')),
    own('quorate-watcher', watcher),
    own('quorate-webhook', [...shared('get list'), [CRDS, 'get']], ofProviders()),
  ];
  return controlPlane?.kind === 'ControlPlane' ? [...quorate, ...CLUSTER_API] : quorate;
}

/** Cluster API's own roles don't cover Quorate's API group, so the chart adds to them. */
const CLUSTER_API: Account[] = [
  {
    name: 'capi-manager',
    namespace: 'capi-system',
    needs: [{ rights: [[CONTROL_PLANES, 'get list watch patch delete']], remedy: REINSTALL }],
  },
  {
    name: 'capi-kubeadm-bootstrap-manager',
    namespace: 'capi-kubeadm-bootstrap-system',
    needs: [
      {
        rights: [[CONTROL_PLANES, 'get']],
        remedy: "Name this ServiceAccount in the chart's `rbac.kubeadmBootstrap`, and install the chart again.",
      },
    ],
  },
];

export async function checkRights(kube: KubeApi, setup: Setup): Promise<Outcome[]> {
  const checks = accountsFor(setup).map((account) =>
    attempt(`what ${account.name} may do`, () => checkAccount(kube, account, setup.key.namespace)),
  );
  return (await Promise.all(checks)).flat();
}

async function checkAccount(kube: KubeApi, account: Account, namespace: string): Promise<Outcome | Outcome[]> {
  const { name, needs } = account;
  const homes = await namespacesOf(kube, account);
  const [home] = homes;
  if (home === undefined) {
    const remedy = 'Install the controller that uses it. If that runs as another user, ask `kubectl auth can-i --as`.';
    return unchecked(`There is no ServiceAccount ${name}, so its rights were not checked.`, remedy);
  }
  if (homes.length > 1)
    return unchecked(
      `There is a ServiceAccount ${name} in each of ${inWords(homes)}.`,
      'Delete those that are not in use.',
    );
  const who = `The ServiceAccount ${home}/${name}`;
  const problems = needs.map(async ({ rights, remedy }) => {
    const denials = [...new Map(rights)].map(async ([target, verbs]) => {
      const asked = verbs.split(' ');
      const answers = await Promise.all(asked.map((verb) => isAllowed(kube, home, name, { namespace, target, verb })));
      const denied = asked.filter((_, index) => !answers[index]);
      return denied.length > 0 ? `${denied.join(', ')} ${target}` : [];
    });
    const lacking = (await Promise.all(denials)).flat();
    return lacking.length > 0 ? failed(`${who} may not ${lacking.join('; ')}.`, remedy) : [];
  });
  const found = (await Promise.all(problems)).flat();
  return found.length > 0 ? found : passed(`${who} has its rights to this cluster's kinds.`);
}

async function namespacesOf(kube: KubeApi, { name, namespace }: Account): Promise<string[]> {
  try {
    const found = await kube.list(SERVICE_ACCOUNTS, { fieldSelector: `metadata.name=${name}` });
    return found.map(({ metadata }) => metadata.namespace ?? '');
  } catch (error) {
    if (isForbidden(error) && (await kube.getMetadata(SERVICE_ACCOUNTS, { namespace, name }))) return [namespace];
    throw error;
  }
}

async function isAllowed(
  kube: KubeApi,
  home: string,
  name: string,
  { namespace, target, verb }: { namespace: string; target: string; verb: string },
): Promise<boolean> {
  const [, plural, group, subresource] = /^([^./]+)\.?([^/]*)\/?(.*)$/.exec(target) ?? [];
  const scope = CLUSTER_SCOPED.includes(target) ? undefined : namespace;
  const spec = {
    user: `system:serviceaccount:${home}:${name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${home}`],
    resourceAttributes: { namespace: scope, group, resource: plural, subresource, verb },
  };
  // The API server answers a review without storing it.
  return (await kube.create(ACCESS_REVIEWS, { metadata: { name: '' }, spec })).status?.allowed === true;
}
