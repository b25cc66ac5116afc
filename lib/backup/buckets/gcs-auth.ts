import { hash } from 'node:crypto';
import { GoogleAuth, JWT } from 'google-auth-library';
import type { GcsAccess, ServiceAccountKey } from '../access.ts';
import { agentFor, REQUEST_TIMEOUT_MS } from './requests.ts';
import { sharedCredentials } from './shared-credentials.ts';

const GOOGLE_TOKEN_URL = 'https://oauth2.googleapis.com/token';
const STORAGE_SCOPE = 'https://www.googleapis.com/auth/devstorage.read_write';
// An identity also asks IAM to sign URLs.
const CLOUD_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
// No request needs a project. Without one, the library would run gcloud and ask the metadata service.
export const NO_PROJECT = { projectId: 'unused' };

const credentials = sharedCredentials<GoogleAuth>();

export function googleAuth(access: GcsAccess): GoogleAuth {
  if ('cloudIdentity' in access) {
    const clientOptions = { transporterOptions: { timeout: REQUEST_TIMEOUT_MS } };
    return credentials('own', () => new GoogleAuth({ ...NO_PROJECT, scopes: CLOUD_SCOPE, clientOptions }));
  }
  const { serviceAccount, gcs, caCert } = access;
  const name = hash('sha256', JSON.stringify([serviceAccount, gcs.endpoint, caCert]));
  return credentials(name, () => authWithKey(serviceAccount, gcs.endpoint, caCert));
}

/**
 * The library never gets a tenant's key file itself, since such a file can tell it to read the worker's files or to
 * ask a metadata service. For the same reason, the file's token URL counts only if it is on the storage's own server.
 */
function authWithKey(
  { email, privateKey, tokenUrl }: ServiceAccountKey,
  endpoint?: string,
  caCert?: string,
): GoogleAuth {
  const isOwnServer = endpoint !== undefined && tokenUrl?.startsWith(`${new URL(endpoint).origin}/`);
  const [url, ca] = isOwnServer && tokenUrl ? [tokenUrl, caCert] : [GOOGLE_TOKEN_URL];
  const client = new JWT({ email, key: privateKey, scopes: STORAGE_SCOPE });
  client.transporter.interceptors.request.add({
    resolved(request) {
      if (request.url.href !== GOOGLE_TOKEN_URL) return Promise.resolve(request);
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      return Promise.resolve({ ...request, url: new URL(url), agent: agentFor(url, ca), redirect: 'manual', signal });
    },
  });
  const auth = new GoogleAuth({ ...NO_PROJECT, authClient: client });
  // Without this, signing a URL would ask the metadata service for the account's name.
  auth.jsonContent = { client_email: email };
  return auth;
}
