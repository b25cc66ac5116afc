import { readViews } from '../../../functions/view/read.ts';
import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import { parseKey, type ClusterKey } from '../../../lib/api/cluster-key.ts';
import type { KubeApi } from '../../../lib/kube/api.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { checkInstallation } from '../../../tools/doctor/crds.ts';
import { examine } from '../../../tools/doctor/doctor.ts';
import { failed, hasFailure, ofCheck, unchecked, type Finding } from '../../../tools/doctor/finding.ts';
import { doctorLines } from '../output/doctor-text.ts';
import { print, printData, type Format } from '../output/terminal.ts';
import { checkManifests } from './doctor-manifests.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { groupByCluster, isPlanned } from './plan-input.ts';
import { readAll } from './read-files.ts';
import { noSuchCluster, type Session } from './session.ts';
import { missingWatcher } from './watcher-lease.ts';

interface Options {
  cluster?: string;
  filename?: string[];
  namespace?: string;
  output?: Format;
}

export async function doctor(session: Session, options: Options): Promise<ExitOf<'doctor'>> {
  const items = await findAll(session, options);
  if (options.output) printData({ items }, options.output);
  else print(doctorLines(items));
  return hasFailure(items) ? EXIT.unsuccessful : EXIT.ok;
}

async function findAll(session: Session, { cluster: name, filename, namespace }: Options): Promise<Finding[]> {
  if ((name === undefined) === (filename === undefined))
    throw new UserError("Give either a cluster's name or -f FILE.");
  const { kube } = session;
  const given = filename ? await readAll(session, { filename, namespace }) : [];
  if (filename && !given.some(isPlanned))
    throw new UserError(
      'There is no Cluster, EtcdCluster, EtcdMaintenance, ControlPlane or KubeadmControlPlane to check.',
    );
  // Without an API server that answers, there is nothing to report but that.
  await kube.call('GET', '/apis');
  const findings = ofCheck('crds', await checkInstallation(kube));
  if (hasFailure(findings)) return [...findings, stopped('crds', 'Install the CRDs')];
  const overdue = await missingWatcher(kube);
  if (overdue) {
    const message = `No Quorate watcher has run since ${overdue.since}, so nothing reacts to changes.`;
    findings.push({ check: 'status', ...failed(message, "Look at Quorate's Pods.") });
  }

  if (name !== undefined) {
    const key = { namespace: session.namespace, name };
    if (!(await exists(kube, key))) throw noSuchCluster(name, key.namespace);
    return [...findings, ...(await examine(kube, key, { manifests: [], written: [], overdue }))];
  }
  const { manifests, outcomes } = await checkManifests(kube, given);
  findings.push(...ofCheck('manifests', outcomes));
  if (!manifests) return [...findings, stopped('manifests', 'Correct the manifests')];
  for (const [key, written] of await groupByCluster(kube, manifests.filter(isPlanned)))
    findings.push(...(await examine(kube, parseKey(key), { manifests, written, overdue })));
  return findings;
}

async function exists(kube: KubeApi, key: ClusterKey): Promise<boolean> {
  return (await kube.getMetadata(CLUSTERS, key)) !== undefined || (await readViews(kube, key)).length > 0;
}

const stopped = (check: Finding['check'], first: string): Finding => ({
  check,
  ...unchecked('No cluster was checked.', `${first}, and run this again.`),
});
