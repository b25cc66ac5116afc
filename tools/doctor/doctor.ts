import type { Staleness } from '../../functions/status/staleness.ts';
import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { readViews } from '../../functions/view/read.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import { isMaintenance } from '../../lib/api/etcd-maintenance.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { readObjects } from '../plan/live.ts';
import type { Written } from '../plan/load.ts';
import { checkContracts } from './crds.ts';
import { failed, ofCheck, unchecked, warning, type Finding, type Outcome } from './finding.ts';
import { Objects } from './objects.ts';
import { checkProviders } from './provider-needs.ts';
import { checkSecrets, checkTemplates } from './references.ts';
import { checkRights } from './rights.ts';
import { checkRoutes } from './routes.ts';
import { checkScope } from './scope.ts';
import { readSetup, remedyFor } from './setup.ts';
import { checkStorage } from './storage.ts';
import { checkVersions } from './versions.ts';

export interface Input {
  /** Every object in the files. */
  manifests: KubeObject[];
  /** Of those, this cluster's Cluster, control plane and EtcdCluster. */
  written: Written[];
  /** Set if no status can be trusted. */
  overdue?: Staleness;
}

/** Checks one cluster, as it would be once the manifests are applied. It changes nothing. */
export async function examine(
  kube: KubeApi,
  key: ClusterKey,
  { manifests, written, overdue }: Input,
): Promise<Finding[]> {
  const objects = new Objects(kube, manifests);
  const [live, [view]] = await Promise.all([
    readObjects(kube, key, written.find(isMaintenance)),
    readViews(kube, key, overdue),
  ]);
  const setup = await readSetup(objects, live, written);
  const inCluster = (findings: Finding[]): Finding[] => findings.map((each) => ({ cluster: formatKey(key), ...each }));
  if (setup.pools.length === 0 && !setup.maintenance) return inCluster(ofCheck('references', setup.problems));
  const hasMachines = setup.pools.length > 0;
  const [crds, rights, scope, templates, secrets, provider, storage] = await Promise.all([
    hasMachines ? checkContracts(kube, setup) : [],
    checkRights(kube, setup),
    checkScope(kube, setup),
    checkTemplates(objects, setup),
    checkSecrets(objects, setup),
    hasMachines ? checkProviders(kube, objects, setup) : [],
    checkStorage(objects, setup, view),
  ]);
  const ofSpecs = (outcomes: Outcome[]): Outcome[] => (setup.hasPatches ? outcomes.map(beforePatches) : outcomes);
  return inCluster([
    ...ofCheck('crds', crds),
    ...ofCheck('rights', rights),
    ...ofCheck('scope', scope),
    ...ofCheck('references', [...setup.problems, ...templates]),
    ...ofCheck('secrets', ofSpecs(secrets)),
    ...ofCheck('versions', ofSpecs(hasMachines ? checkVersions(setup) : [])),
    ...ofCheck('provider', ofSpecs(provider)),
    ...ofCheck('storage', ofSpecs(storage)),
    ...ofCheck('routes', checkRoutes(setup, view)),
    ...ofCheck('status', checkWaits(view, written.length > 0)),
  ]);
}

/** Only Cluster API can apply a class's patches, so nothing that depends on a spec is certain. */
function beforePatches(outcome: Outcome): Outcome {
  const message = `Before the patches of the ClusterClass: ${outcome.message}`;
  if (outcome.result === 'passed')
    return {
      ...outcome,
      ...unchecked(message, "Run this with the cluster's name once Cluster API has made its objects."),
    };
  return { ...outcome, message, result: outcome.result === 'failed' ? 'warning' : outcome.result };
}

/** The waits that last until a person acts. A manifest may be that act, so beside one they are only warnings. */
function checkWaits(view: ClusterView | undefined, hasManifests: boolean): Outcome[] {
  const report = hasManifests || view?.stale ? warning : failed;
  return (view?.waits ?? [])
    .filter(({ needs }) => needs === 'person')
    .map(({ kind, name, reason, message }) =>
      report(`The ${kind} ${name} reports ${reason}. ${message}`, remedyFor(reason)),
    );
}
