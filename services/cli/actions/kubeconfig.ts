import { secretName } from '../../../lib/api/names.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { secretText } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { findOwners, type Session } from './session.ts';
import { print } from '../output/terminal.ts';

export async function kubeconfig(session: Session, { cluster }: { cluster: string }): Promise<ExitOf<'kubeconfig'>> {
  const { kube, namespace } = session;
  const name = secretName(cluster, 'kubeconfig');
  const text = secretText(await kube.get(SECRETS, { namespace, name }), 'value');
  if (!text) {
    await findOwners(session, cluster);
    throw new UserError(`There is no kubeconfig in the Secret ${name} yet. \`quorate status ${cluster}\` says why.`);
  }
  print(text.trimEnd().split(/\r?\n/));
  return EXIT.ok;
}
