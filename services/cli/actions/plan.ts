import { CLUSTER_CLASS, kindOf } from '../../../tools/convert/kinds.ts';
import { readLive } from '../../../tools/plan/live.ts';
import { plan, type Plan } from '../../../tools/plan/plan.ts';
import type { Written } from '../../../tools/plan/load.ts';
import { parseKey } from '../../../lib/api/cluster-key.ts';
import { CONTROL_PLANE_TEMPLATES } from '../../../lib/api/control-plane-template.ts';
import { isMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { dryRun } from './dry-run.ts';
import { dryRunAsV1beta2 } from './dry-run-versions.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { findTemplates, groupByCluster, isPlanned } from './plan-input.ts';
import { planLines } from '../output/plan-text.ts';
import { readAll } from './read-files.ts';
import type { Session } from './session.ts';
import { print, printData, printNote, type Format } from '../output/terminal.ts';

interface Options {
  filename: string[];
  namespace?: string;
  output?: Format;
}

// With more objects than this, the command takes long enough to report its progress.
const FEW = 10;

export async function planFiles(session: Session, options: Options): Promise<ExitOf<'plan'>> {
  const { kube } = session;
  const manifests = await readAll(session, options);
  const planned = manifests.filter(isPlanned);
  const classTemplates = manifests.filter(({ kind }) => kind === CONTROL_PLANE_TEMPLATES.kind);
  const classParts = [...classTemplates, ...manifests.filter((manifest) => kindOf(manifest) === CLUSTER_CLASS)];
  if (planned.length + classParts.length === 0) {
    throw new UserError(
      'There is no Cluster, EtcdCluster, EtcdMaintenance, ControlPlane or KubeadmControlPlane to plan for.',
    );
  }
  for (const template of classTemplates) await dryRun(kube, template);
  const report = (text: string): void => printNote(planned.length > FEW ? [text] : []);
  const written: Written[] = [];
  for (const [index, manifest] of planned.entries()) {
    if (index % FEW === 0) report(`Checking objects with the API server: ${index} of ${planned.length} done`);
    written.push(await dryRunAsV1beta2(kube, manifest));
  }
  const clusters = await groupByCluster(kube, written);

  const plans: Plan[] = [];
  for (const [key, objects] of clusters) {
    report(`Planning ${key}, cluster ${plans.length + 1} of ${clusters.size}`);
    const live = await readLive(kube, parseKey(key), objects.find(isMaintenance));
    const templates = await findTemplates(kube, live, objects, manifests);
    const next = await plan(live, { objects, templates }, Date.now());
    if (!options.output) print(plans.length === 0 ? planLines(next) : ['', ...planLines(next)]);
    plans.push(next);
  }
  if (options.output) printData({ items: plans }, options.output);
  const others = new Set(manifests.filter((manifest) => !isPlanned(manifest)).map(({ kind }) => kind));
  if (others.delete(CONTROL_PLANE_TEMPLATES.kind))
    printNote([
      "The API server would accept each ControlPlaneTemplate. What a ClusterClass makes of one can't be predicted.",
    ]);
  if (others.delete('ClusterClass')) printNote(["A ClusterClass is not checked, and its effect can't be predicted."]);
  if (others.size > 0)
    printNote([`These kinds were not checked, and are assumed to cause no step: ${[...others].join(', ')}.`]);
  const settles = classParts.length === 0 && plans.every(({ ending }) => ending.kind === 'settled');
  return settles ? EXIT.ok : EXIT.unsuccessful;
}
