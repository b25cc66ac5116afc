import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { locationOf } from '../api/storage-location.ts';
import {
  AzureStorage,
  GcsStorage,
  S3Storage,
  STORAGE_KINDS,
  STORAGE_MESSAGES,
  type BackupStorage,
  type StorageKind,
} from '../api/storage.ts';
import { UserError } from '../process/errors.ts';

/**
 * Which namespace may use the workers' cloud identity for which storage. This comes only from the workers' own
 * settings. A tenant's storage has to equal an allowed one in every field, so the tenant chooses neither the server that
 * receives the workers' token nor the key that they use.
 */

const LOGIN = { credentialsSecretRef: true, useCloudIdentity: true } as const;

const IdentityGrant = z
  .strictObject({
    namespaces: z.array(z.string().regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be the name of a namespace')).min(1),
    s3: S3Storage.omit(LOGIN).strict().optional(),
    azure: AzureStorage.omit(LOGIN).strict().optional(),
    gcs: GcsStorage.omit(LOGIN).strict().optional(),
  })
  .refine((grant) => STORAGE_KINDS.filter((kind) => grant[kind]).length === 1, STORAGE_MESSAGES.oneKind)
  .refine((grant) => !/(^|\/)\.+(\/|$)/.test(locationOf(grant).prefix), "can't have . or .. in its prefix.")
  .refine(
    ({ azure, gcs }) => !(azure ?? gcs)?.endpoint?.startsWith('http:'),
    'needs an https:// endpoint, since its requests carry a token.',
  );
export type IdentityGrant = z.infer<typeof IdentityGrant>;

/**
 * Whose cloud identity a storage may use. A worker gives the list of what its administrator allows. A command gives
 * `own` if the person who runs it has asked for that, or if it connects to no storage.
 */
export type IdentityUse = readonly IdentityGrant[] | 'own';

type Place = Pick<BackupStorage, StorageKind>;

export function parseIdentityGrants(flag: string, json: string): IdentityGrant[] {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new UserError(`${flag} is not JSON.`);
  }
  const { data: grants, error } = z.array(IdentityGrant).safeParse(value);
  if (error) {
    const problems = error.issues.map(({ path, message }) => `${flag}${z.core.toDotPath(path)}: ${message}`);
    throw new UserError(problems.join(' '));
  }
  refuseOverlaps(flag, grants);
  return grants;
}

/** The endpoint is left out, since one server may go by several names. */
function refuseOverlaps(flag: string, grants: IdentityGrant[]): void {
  const folders = grants.flatMap((grant) =>
    grant.namespaces.map((namespace) => ({
      namespace,
      path: `${locationOf(grant).bucket}/${namespaceFolder(grant, namespace)}`,
    })),
  );
  for (const outer of folders) {
    const inner = folders.find(({ namespace, path }) => namespace !== outer.namespace && path.startsWith(outer.path));
    if (!inner) continue;
    throw new UserError(
      `${flag} would let the namespace ${outer.namespace} use the backups of ${inner.namespace}, because ${inner.path} is inside ${outer.path}. Change a prefix.`,
    );
  }
}

/** The only folder that `namespace` may use in this storage, ending with a slash. Throws if it may use none. */
export function grantedFolder(grants: readonly IdentityGrant[], namespace: string, storage: Place): string {
  const allowed = grants.filter(({ namespaces }) => namespaces.includes(namespace)).map(comparable);
  if (allowed.some((each) => isDeepStrictEqual(each, comparable(storage)))) return namespaceFolder(storage, namespace);
  throw new UserError(
    allowed.length === 0
      ? `The namespace ${namespace} may not use Quorate's cloud identity. Set credentialsSecretRef, or have Quorate's administrator add the namespace to the chart's cloudIdentity.allow.`
      : `The namespace ${namespace} may use Quorate's cloud identity only with exactly these fields: ${allowed.map((each) => JSON.stringify(each)).join(' or ')}.`,
  );
}

function namespaceFolder(place: Place, namespace: string): string {
  const { prefix } = locationOf(place);
  return prefix ? `${prefix}/${namespace}/` : `${namespace}/`;
}

function comparable(place: Place): object {
  const { kind, prefix } = locationOf(place);
  const fields = Object.entries({ ...place[kind], prefix }).filter(([name, value]) => value && !(name in LOGIN));
  return { [kind]: Object.fromEntries(fields) };
}
