import { isOlder, releaseIn } from '../../lib/api/versions.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { hasAnnotation, type AnyObject } from '../../lib/kube/objects.ts';
import { isEmptyValue, valueAt } from '../../lib/manifests/values.ts';
import { explain, UserError } from '../../lib/process/errors.ts';
import { findContainer, type Container } from './deployments.ts';
import { failed, inWords, passed, unchecked, warning, type Outcome } from './finding.ts';
import { awsRules, CONNECTIONS, openStackRules, portState, type Connection, type PortState } from './firewall.ts';
import type { Objects, Reference } from './objects.ts';
import { PROVIDERS, type Need, type Provider } from './providers.ts';
import { mayUseApi, type Setup } from './setup.ts';

interface Context {
  kube: KubeApi;
  objects: Objects;
  setup: Setup;
  provider: Provider;
  template: Reference;
}

const RULE_READERS = { awsRules, openStackRules };

export async function checkProviders(kube: KubeApi, objects: Objects, setup: Setup): Promise<Outcome[]> {
  const byProvider = Map.groupBy(setup.pools, ({ template: { apiGroup, kind } }) =>
    PROVIDERS.find((each) => each.apiGroup === apiGroup && each.kinds.includes(kind)),
  );
  const checks = [...byProvider].map(async ([provider, pools]) => {
    if (!provider) {
      const kinds = inWords([...new Set(pools.map(({ template }) => template.kind))]);
      const remedy = "Compare the provider with the manual's page on etcd machines.";
      return [unchecked(`Quorate does not know what the provider of ${kinds} needs.`, remedy)];
    }
    const outcomes = provider.needs.map(async (need) => {
      const { template } = pools.find(({ owner }) => need.machines === 'all' || owner.kind === 'EtcdCluster') ?? {};
      if (!template) return [];
      const context = { kube, objects, setup, provider, template };
      return checkNeed(need, context).catch((error: unknown) =>
        unchecked(`${provider.name}: ${need.fact} Can't tell whether that applies: ${explain(error)}`, need.remedy),
      );
    });
    const found = (await Promise.all(outcomes)).flat();
    return found.length > 0 ? found : [passed(`${provider.name} has no further known need for this cluster.`)];
  });
  return (await Promise.all(checks)).flat();
}

/** Once etcd has answered the workers, the check of the routes says more about them than any manifest does. */
const hasAnswered = ({ live }: Setup): boolean => live.etcdCluster?.status?.clusterID !== undefined;

async function checkNeed(need: Need, context: Context): Promise<Outcome | Outcome[]> {
  const { check, fact, remedy } = need;
  const { name } = context.provider;
  const onlyYou = unchecked(`${name}: ${fact} No manifest shows whether this is taken care of.`, remedy);
  switch (check?.by) {
    case undefined:
      return onlyYou;
    case 'routes':
      return hasAnswered(context.setup) || mayUseApi(context.setup) ? [] : onlyYou;
    case 'rights':
      return [];
    case 'machineVersion': {
      const { controlPlane, etcdCluster } = context.setup;
      if (controlPlane || etcdCluster?.spec.machineTemplate.spec.version) return [];
      return (check.always ? failed : warning)(`${name}: ${fact} The etcd Machines would have none.`, remedy);
    }
    case 'version': {
      const { image = '' } = await managerOf(context);
      const version = releaseIn(/:([^:/@]+)(@|$)/.exec(image)?.[1] ?? '');
      if (version === undefined) throw new UserError(`its image ${image} has no version in its tag.`);
      const running = `The ${name} provider runs v${version}.`;
      return isOlder(version, check.minimum) ? warning(`${running} ${fact}`, remedy) : passed(running);
    }
    case 'featureGate': {
      const { gate, unless } = check;
      if (unless && valueAt((await infrastructureOf(context)).spec, [unless]) === true)
        return passed(`${name}: \`${unless}\` is set, so the feature gate ${gate} does no harm.`);
      if (!isGateOn(await managerOf(context), gate)) return passed(`${name}: the feature gate ${gate} is off.`);
      return failed(`${name}: ${fact} That gate is on.`, remedy);
    }
    case 'cloudConfig':
      return checkCloudConfig(need, check.refused, context);
    case 'awsRules':
    case 'openStackRules':
      return checkPorts(need, RULE_READERS[check.by], context);
  }
}

async function checkCloudConfig({ fact, remedy }: Need, refused: string[], context: Context): Promise<Outcome[]> {
  const { setup, provider } = context;
  const outcomes = setup.pools.map(async ({ owner, template }) => {
    const part = owner.kind === 'EtcdCluster' ? 'bootstrap' : 'kubeadmConfigSpec';
    const fields = refused.filter((field) => !isEmptyValue(valueAt(owner.spec, [part, field])));
    const isIgnition = valueAt(owner.spec, [part, 'format']) === 'ignition';
    if (fields.length === 0 || isIgnition || !provider.kinds.includes(template.kind)) return [];
    // A machine that exists only in the provider's memory runs no bootstrap data.
    if (valueAt((await existing(context, template)).spec, ['template', 'spec', 'backend', 'inMemory'])) return [];
    const paths = inWords(fields.map((field) => `\`spec.${part}.${field}\``));
    return [failed(`${provider.name}: ${fact} The ${owner.kind} ${owner.metadata.name} has ${paths}.`, remedy)];
  });
  return (await Promise.all(outcomes)).flat();
}

async function checkPorts({ fact, remedy }: Need, readRules: typeof awsRules, context: Context): Promise<Outcome[]> {
  const { spec: cluster, object } = await infrastructureOf(context);
  const machine = valueAt((await existing(context, context.template)).spec, ['template', 'spec']);
  const isExternallyManaged = hasAnnotation(object, 'cluster.x-k8s.io/managed-by');
  const rules = readRules({ cluster, machine, isExternallyManaged });
  const { setup, objects, template } = context;
  const mayChange = [setup.infrastructure, template].some((each) => each && objects.isInManifests(each));
  // Workers that run in the cluster itself, as after a move, are covered by the rules for its machines.
  const isInUse = ({ source }: Connection): boolean => source === "Quorate's workers" && hasAnswered(setup);
  const judge = (each: Connection): PortState | 'atRisk' => {
    const state = portState(rules, each);
    return state === 'closed' && isInUse(each) ? 'atRisk' : state;
  };
  const isOptional = ({ source }: Connection): boolean => source === "Quorate's workers" && mayUseApi(setup);
  const needed = CONNECTIONS.filter((each) => !isOptional(each) && (mayChange || !isInUse(each)));
  const { name } = context.provider;
  const report: Record<PortState | 'atRisk', (which: string) => Outcome> = {
    open: (which) => passed(`${name}: the rules for etcd machines admit ${which}.`),
    closed: (which) => failed(`${name}: ${fact} No rule admits ${which}.`, remedy),
    atRisk: (which) =>
      warning(
        `${name}: no rule in the manifests admits ${which}. Unless they run in this cluster, they may lose etcd.`,
        remedy,
      ),
    unknown: (which) => unchecked(`${name}: the manifests don't show whether a rule admits ${which}.`, remedy),
  };
  return [...Map.groupBy(needed, judge)].map(([state, connections]) =>
    report[state](inWords(connections.map(({ source, port }) => `${source} on port ${port}`))),
  );
}

async function existing({ objects }: Context, reference: Reference): Promise<AnyObject> {
  const object = await objects.find(reference);
  if (!object) throw new UserError(`the ${reference.kind} "${reference.name}" was not found.`);
  return object;
}

async function infrastructureOf(context: Context): Promise<{ object: AnyObject; spec: unknown }> {
  const { infrastructure } = context.setup;
  if (!infrastructure) throw new UserError('the Cluster names no infrastructure object.');
  const object = await existing(context, infrastructure);
  return { object, spec: object.kind.endsWith('Template') ? valueAt(object.spec, ['template', 'spec']) : object.spec };
}

const managerOf = ({ kube, provider }: Context): Promise<Container> =>
  findContainer(kube, `cluster.x-k8s.io/provider=${provider.label}`, 'manager');

/** Both of the gates that matter are alpha, and off by default. */
function isGateOn({ command = [], args = [] }: Container, gate: string): boolean {
  const line = [...command, ...args].join(' ');
  const valueOf = (name: string): string | undefined =>
    [...line.matchAll(new RegExp(`[=, ]${name}=([^, ]*)`, 'g'))].at(-1)?.[1];
  const value = valueOf(gate) ?? valueOf('AllAlpha') ?? 'false';
  if (!/^(t|true|1|f|false|0)$/i.test(value)) throw new UserError(`its feature gate ${gate} is set to ${value}.`);
  return /^[t1]/i.test(value);
}
