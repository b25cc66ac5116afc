import type { MachineSetup, MachineFile, MachineUser } from '../../lib/api/machine-setup.ts';
import { renderFileTemplate } from '../../lib/bootstrap/file-template.ts';
import { kubernetesVersion } from '../../lib/api/versions.ts';
import { UserError } from '../../lib/process/errors.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { SECRETS } from '../../lib/kube/resources.ts';

/** Replaces each reference to a Secret, in files and users, with its content, and renders files that are templates. */
export async function resolveSecrets<T extends MachineSetup>(
  kube: Pick<KubeApi, 'get'>,
  namespace: string,
  host: T,
  controlPlaneVersion: string | undefined,
): Promise<T> {
  const read = async ({ name, key }: { name: string; key: string }, user: string): Promise<Buffer> => {
    const encoded = (await kube.get(SECRETS, { namespace, name }))?.data?.[key];
    if (encoded === undefined)
      throw new UserError(`${user} needs the key "${key}" of Secret "${name}", which does not exist.`);
    return Buffer.from(encoded, 'base64');
  };
  const resolveFile = async ({ contentFrom, contentFormat, ...file }: MachineFile): Promise<MachineFile> => {
    const render = (template = ''): string => renderFile(file.path, template, controlPlaneVersion);
    if (!contentFrom) return contentFormat === 'Template' ? { ...file, content: render(file.content) } : file;
    const stored = await read(contentFrom.secret, `The file ${file.path}`);
    const content = contentFormat === 'Template' ? Buffer.from(render(stored.toString())) : stored;
    // A Secret may hold any bytes, and cloud-init must not take them for a template.
    if (file.encoding === undefined) return { ...file, encoding: 'base64', content: content.toString('base64') };
    if (file.encoding === 'gzip') return { ...file, encoding: 'gzip+base64', content: content.toString('base64') };
    return { ...file, content: content.toString() };
  };
  const resolveUser = async ({ passwdFrom, ...user }: MachineUser): Promise<MachineUser> =>
    passwdFrom ? { ...user, passwd: (await read(passwdFrom.secret, `The user ${user.name}`)).toString().trim() } : user;
  return {
    ...host,
    files: host.files && (await Promise.all(host.files.map(resolveFile))),
    users: host.users && (await Promise.all(host.users.map(resolveUser))),
  };
}

function renderFile(path: string, template: string, version: string | undefined): string {
  try {
    return renderFileTemplate(template, version && kubernetesVersion(version));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`The file ${path} is a template, whose ${error.message}.`);
  }
}
