import { resolveSecrets } from '../../functions/observe/host-secrets.ts';
import { UserError } from '../../lib/process/errors.ts';
import { attempt, failed, passed, type Outcome } from './finding.ts';
import type { Objects, Reference } from './objects.ts';
import { remedyFor, type Setup } from './setup.ts';

/** Checks that the objects which a cluster's specs name exist. */

export async function checkTemplates(objects: Objects, { pools, infrastructure }: Setup): Promise<Outcome[]> {
  const templates = new Map(pools.map(({ template }) => [JSON.stringify(template), template]));
  const checks = [...templates.values()].map((each) => checkExists(objects, each, remedyFor('TemplateNotFound')));
  if (infrastructure) checks.push(checkExists(objects, infrastructure, 'Create it, or correct the reference to it.'));
  return (await Promise.all(checks)).flat();
}

function checkExists(objects: Objects, reference: Reference, remedy: string): Promise<Outcome[]> {
  const what = `${reference.kind} "${reference.name}"`;
  return attempt(`whether the ${what} exists`, async () =>
    (await objects.find(reference))
      ? passed(`The ${what} was found.`)
      : failed(`The ${what} was not found in namespace ${reference.namespace}.`, remedy),
  );
}

/** The Secrets that the machines' files and users take their content from. */
export async function checkSecrets(objects: Objects, { key, pools }: Setup): Promise<Outcome[]> {
  const checks = pools.map(async ({ owner }) => {
    const host = (owner.kind === 'EtcdCluster' ? owner.spec.bootstrap : owner.spec.kubeadmConfigSpec) ?? {};
    if (!host.files?.some((file) => file.contentFrom) && !host.users?.some((user) => user.passwdFrom)) return [];
    const what = `the Secrets for the machines of the ${owner.kind}`;
    return attempt(`whether ${what} exist`, async () => {
      try {
        await resolveSecrets(objects, key.namespace, host, owner.spec.version);
        return passed(`All ${what} were found.`);
      } catch (error) {
        if (error instanceof UserError) return failed(error.message, remedyFor('SecretNotFound'));
        throw error;
      }
    });
  });
  return (await Promise.all(checks)).flat();
}
