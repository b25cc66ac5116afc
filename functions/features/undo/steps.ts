import { isDeepStrictEqual } from 'node:util';
import type { ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import type { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { isMapping } from '../../../lib/manifests/values.ts';
import { resourceOf, type StepDefinitions } from '../../effects/step.ts';
import { storedOwner } from '../../model/versions.ts';
import type { World } from '../../model/world.ts';
import { pendingReverts, type Revert } from './rules.ts';

export const undoSteps = {
  'revert-specs': {
    describe: () => 'Set the versions in the specs back to those that the restored cluster runs',
    async run(_, { clients, world }) {
      for (const { stored, spec, annotations } of withEtcdTemplate(world, pendingReverts(world))) {
        const changed = Object.entries(annotations).map(([name, value]) => [name, value ?? null] as const);
        const metadata = { resourceVersion: stored.metadata.resourceVersion, annotations: Object.fromEntries(changed) };
        await clients.kube.patch(resourceOf(stored), stored.metadata, {
          metadata,
          spec: mergePatch(stored.spec, spec),
        });
      }
    },
  },
} satisfies StepDefinitions;

/** An EtcdCluster that follows `spec.etcdClusterTemplate` goes back there too, and first. */
function withEtcdTemplate(world: World, reverts: Revert[]): Revert[] {
  const stored = storedOwner(world, 'controlPlane');
  const etcd = reverts.find(({ scope }) => scope === 'etcd');
  if (!etcd || stored?.kind !== 'ControlPlane' || !stored.spec.etcdClusterTemplate) return reverts;
  const own = reverts.find(({ scope }) => scope === 'controlPlane');
  const spec = (own?.spec ?? stored.spec) as ControlPlaneSpec;
  const template = stored.spec.etcdClusterTemplate;
  const { clusterName: _clusterName, machineTemplate, ...settings } = etcd.spec as EtcdClusterSpec;
  const inherits =
    !template.spec.machineTemplate?.spec?.infrastructureRef &&
    isDeepStrictEqual(machineTemplate.spec.infrastructureRef, spec.machineTemplate.spec.infrastructureRef);
  const etcdClusterTemplate = {
    ...template,
    spec: { ...settings, machineTemplate: inherits ? template.spec.machineTemplate : machineTemplate },
  };
  return [{ scope: 'controlPlane', annotations: {}, ...own, stored, spec: { ...spec, etcdClusterTemplate } }, etcd];
}

/** The JSON merge patch that turns one value into another. It has only what differs, so Quorate owns no other field. */
function mergePatch(from: unknown, to: unknown): unknown {
  if (!isMapping(from) || !isMapping(to)) return to ?? null;
  const keys = Object.keys({ ...from, ...to }).filter((key) => !isDeepStrictEqual(from[key], to[key]));
  return Object.fromEntries(keys.map((key) => [key, mergePatch(from[key], to[key])]));
}
