import { z } from 'zod';
import { CONTROL_PLANE_TEMPLATES } from '../../../lib/api/control-plane-template.ts';
import { Arg } from '../../../lib/api/fields.ts';
import { KubeadmConfigSpec } from '../../../lib/api/kubeadm-config.ts';
import { isOlder } from '../../../lib/api/versions.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { flagProblems } from './etcd-flags.ts';
import { externalEtcdWarning, ifNew } from './old-etcd.ts';
import type { Lookup } from '../review/lookup.ts';
import type { AdmissionRequest } from '../review/admission-review.ts';

/**
 * With a ClusterClass, Cluster API writes the ControlPlane, and nobody sees the warnings for that write. So an etcd
 * that is too old for kubeadm is also reported to whoever writes the ControlPlaneTemplate or the Cluster, and so
 * are the flags in a ControlPlaneTemplate's `etcdClusterTemplate`.
 */

const CLUSTER_CLASSES = resource('cluster.x-k8s.io/v1beta2', 'ClusterClass', 'clusterclasses');
const VERSION_PATH = '/spec/template/spec/etcdClusterTemplate/spec/version';

const Topology = z.object({
  version: z.string(),
  classRef: z.object({ name: z.string(), namespace: z.string().optional() }),
});
const Patch = z.object({
  external: z.unknown().optional(),
  definitions: z
    .array(z.object({ jsonPatches: z.array(z.object({ path: z.string(), value: z.unknown().optional() })) }))
    .default([]),
});
const Class = z.object({
  controlPlane: z.object({
    templateRef: z.object({ kind: z.literal(CONTROL_PLANE_TEMPLATES.kind), name: z.string() }),
  }),
  patches: z.array(Patch).default([]),
});
const Template = z.object({
  template: z.object({
    spec: z.object({
      etcdClusterTemplate: z.object({ spec: z.object({ version: z.string(), extraArgs: z.array(Arg).optional() }) }),
      kubeadmConfigSpec: KubeadmConfigSpec.optional(),
    }),
  }),
});

function specOf<T>(shape: z.ZodType<T>, object: unknown): T | undefined {
  return z.object({ spec: shape }).safeParse(object).data?.spec;
}

export function templateWarnings({ object, oldObject }: AdmissionRequest): string[] {
  const [after = [], before = []] = [object, oldObject].map((template) => {
    const spec = specOf(Template, template)?.template.spec;
    if (!spec) return [];
    const etcd = spec.etcdClusterTemplate.spec;
    const tooOld = externalEtcdWarning(spec, etcd.version, 'its etcdClusterTemplate');
    return [
      tooOld ?? [],
      flagProblems({ ...etcd, field: 'spec.template.spec.etcdClusterTemplate.spec.extraArgs' }),
    ].flat();
  });
  return after.filter((warning) => !before.includes(warning));
}

export async function topologyWarnings({ object, oldObject }: AdmissionRequest, lookup: Lookup): Promise<string[]> {
  const [topology, before] = [object, oldObject].map(
    (each) => specOf(z.object({ topology: Topology }), each)?.topology,
  );
  if (!topology || JSON.stringify(topology) === JSON.stringify(before)) return [];
  const { name, namespace } = topology.classRef;
  const clusterClass = specOf(Class, await lookup.get(CLUSTER_CLASSES, name, namespace));
  if (!clusterClass) return [];
  const template = await lookup.get(CONTROL_PLANE_TEMPLATES, clusterClass.controlPlane.templateRef.name, namespace);
  const spec = specOf(Template, template)?.template.spec;
  if (!spec) return [];
  const etcd = newestVersion(spec.etcdClusterTemplate.spec.version, clusterClass.patches);
  return ifNew(
    externalEtcdWarning({ ...spec, version: topology.version }, etcd, `the ClusterClass ${name}`),
    undefined,
  );
}

/**
 * The newest etcd version that the class can produce, since only Cluster API can tell which patches apply. It is
 * `undefined` if a patch computes the version or is external.
 */
function newestVersion(unpatched: string, patches: z.infer<typeof Patch>[]): string | undefined {
  const changes = patches
    .flatMap(({ definitions }) => definitions.flatMap(({ jsonPatches }) => jsonPatches))
    .filter(({ path }) => `${VERSION_PATH}/`.startsWith(`${path}/`));
  const versions = z.array(z.string()).safeParse(changes.map(({ value }) => value)).data;
  if (patches.some(({ external }) => external)) return undefined;
  return versions?.reduce((newest, each) => (isOlder(newest, each) ? each : newest), unpatched);
}
