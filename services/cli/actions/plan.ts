import { readLive } from '../../../tools/plan/live.ts';
import { plan, type Plan } from '../../../tools/plan/plan.ts';
import type { Written } from '../../../tools/plan/load.ts';
import { formatKey, parseKey } from '../../../lib/api/cluster-key.ts';
import { UserError } from '../../../lib/process/errors.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { readManifests } from '../../../lib/manifests/read.ts';
import { dryRun } from './dry-run.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { findTemplates, isPlanned, keyFor } from './plan-input.ts';
import { planLines } from '../output/plan-text.ts';
import type { Session } from './session.ts';
import { print, printData, printNote, type Format } from '../output/terminal.ts';

interface Options {
  filename: string[];
  namespace?: string;
  output?: Format;
}

export async function planFiles(session: Session, options: Options): Promise<ExitOf<'plan'>> {
  const { kube } = session;
  const manifests = await readAll(session, options);
  const written: Written[] = [];
  for (const manifest of manifests.filter(isPlanned)) written.push(await dryRun(kube, manifest));
  if (written.length === 0) {
    throw new UserError('There is no Cluster, EtcdCluster, ControlPlane or KubeadmControlPlane to plan for.');
  }
  const keys = await Promise.all(written.map(async (object) => formatKey(await keyFor(kube, object, written))));

  const plans: Plan[] = [];
  for (const [key, objects] of Map.groupBy(written, (_, index) => keys[index] ?? '')) {
    const live = await readLive(kube, parseKey(key));
    const templates = await findTemplates(kube, live, objects, manifests);
    plans.push(await plan(live, { objects, templates }, Date.now()));
  }
  if (options.output) printData({ items: plans }, options.output);
  else print(plans.flatMap((each) => ['', ...planLines(each)]).slice(1));
  const others = new Set(manifests.filter((manifest) => !isPlanned(manifest)).map(({ kind }) => kind));
  if (others.size > 0)
    printNote([`These kinds were not checked, and are assumed to cause no step: ${[...others].join(', ')}.`]);
  return plans.every(({ ending }) => ending.kind === 'settled') ? EXIT.ok : EXIT.unsuccessful;
}

async function readAll(session: Session, { filename, namespace: demanded }: Options): Promise<KubeObject[]> {
  const manifests: KubeObject[] = [];
  for (const file of filename) manifests.push(...(await readManifests(file)));
  return manifests.map((manifest) => {
    const { kind, metadata } = manifest;
    const namespace = metadata.namespace || session.namespace;
    if (namespace !== (demanded ?? namespace)) {
      throw new UserError(`${kind} ${metadata.name} is for namespace ${namespace}, and -n says ${demanded}.`);
    }
    return { ...manifest, metadata: { ...metadata, namespace } };
  });
}
