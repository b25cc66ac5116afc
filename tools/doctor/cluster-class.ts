import { z } from 'zod';
import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANE_TEMPLATES } from '../../lib/api/control-plane-template.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { resource } from '../../lib/kube/resources.ts';
import { valueAt } from '../../lib/manifests/values.ts';
import { reviewLocally } from './admission.ts';
import { failed, unchecked, type Result } from './finding.ts';
import { groupOf, type Objects, type Reference } from './objects.ts';

/** What Cluster API would make from a ClusterClass, before its patches. */
export interface FromClass {
  controlPlane?: ControlPlane;
  /** The template of the Cluster's infrastructure. */
  infrastructure?: Reference;
  /** Where the class's templates are. */
  templateNamespace?: string;
  hasPatches?: boolean;
  problem?: Result;
}

const CLUSTER_CLASSES = resource(CLUSTERS.apiVersion, 'ClusterClass', 'clusterclasses');

const Topology = z
  .object({
    version: z.string(),
    classRef: z.object({ name: z.string(), namespace: z.string().optional() }),
    controlPlane: z.object({ replicas: z.number().optional() }),
  })
  .partial();
const TemplateRef = z.object({ apiVersion: z.string(), kind: z.string(), name: z.string() });
const Fields = z.looseObject({}).catch({});

export async function readClass(objects: Objects, cluster: Cluster): Promise<FromClass> {
  const topology = Topology.catch({}).parse(cluster.spec?.topology);
  const name = topology.classRef?.name ?? '';
  const namespace = topology.classRef?.namespace ?? cluster.metadata.namespace ?? '';
  const missing = (what: string): FromClass => ({
    problem: failed(`The ${what} does not exist in namespace ${namespace}.`, 'Create it, or correct the reference.'),
  });
  const clusterClass = name && (await objects.get(CLUSTER_CLASSES, { namespace, name }));
  if (!clusterClass) return missing(`ClusterClass "${name}"`);
  const referenceAt = (...path: string[]): Reference | undefined => {
    const at = (key: string): unknown => valueAt(clusterClass.spec, [...path, key]);
    // `ref` is the name in v1beta1.
    const found = TemplateRef.safeParse(at('templateRef') ?? at('ref')).data;
    return found && { apiGroup: groupOf(found), kind: found.kind, name: found.name, namespace };
  };
  const reference = referenceAt('controlPlane');
  if (reference?.kind !== CONTROL_PLANE_TEMPLATES.kind) return {};
  const template = await objects.get(CONTROL_PLANE_TEMPLATES, reference);
  if (!template) return missing(`${reference.kind} "${reference.name}"`);

  const spec = Fields.parse(valueAt(template.spec, ['template', 'spec']));
  const machineTemplate = Fields.parse(spec['machineTemplate']);
  const { apiGroup, kind, name: machines } = referenceAt('controlPlane', 'machineInfrastructure') ?? {};
  const machineSpec = {
    ...Fields.parse(machineTemplate['spec']),
    infrastructureRef: { apiGroup, kind, name: machines },
  };
  const labels = [
    valueAt(template.spec, ['template']),
    valueAt(clusterClass.spec, ['controlPlane']),
    valueAt(cluster.spec?.topology, ['controlPlane']),
  ].flatMap((source) => Object.entries(Fields.parse(valueAt(source, ['metadata', 'labels']))));
  const made = {
    apiVersion: CONTROL_PLANES.apiVersion,
    kind: CONTROL_PLANES.kind,
    metadata: {
      name: cluster.metadata.name,
      namespace: cluster.metadata.namespace,
      labels: Object.fromEntries(labels) as Record<string, string>,
    },
    spec: {
      ...spec,
      version: topology.version,
      replicas: topology.controlPlane?.replicas,
      machineTemplate: { ...machineTemplate, spec: machineSpec },
    },
  };
  const { object, errors } = reviewLocally(made);
  const hasPatches = valueAt(clusterClass.spec, ['patches', 0]) !== undefined;
  const message = `The ControlPlane from the ClusterClass ${name} would be refused: ${errors.join(' ')}`;
  const problem = hasPatches
    ? unchecked(message, "Correct the class or the Cluster's topology, unless a patch of the class does that.")
    : failed(message, "Correct the class or the Cluster's topology.");
  return {
    controlPlane: object as ControlPlane | undefined,
    infrastructure: referenceAt('infrastructure'),
    templateNamespace: namespace,
    hasPatches,
    problem: errors.length > 0 ? problem : undefined,
  };
}
