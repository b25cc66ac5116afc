import { readFileSync } from 'node:fs';
import Fastify from 'fastify';
import jsonPatch, { type Operation } from 'fast-json-patch';
import { KINDS, openApiSchema, type JsonSchema } from '../../../lib/api/crds.ts';
import { GROUP } from '../../../lib/api/names.ts';
import { hasReason, type KubeApi } from '../../../lib/kube/api.ts';
import { secretText } from '../../../lib/kube/objects.ts';
import { resource, SECRETS } from '../../../lib/kube/resources.ts';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { isExecutable } from '../../../lib/setup/executables.js';
import { layout } from '../layout.ts';
import type { SandboxContext } from '../management/context.ts';
import type { Credentials } from '../management/credentials.ts';
import { PORTS } from '../network.ts';
import { storageSecrets } from './secrets.ts';

/**
 * Each sandbox's storage has an address of its own, and a manifest can name only one. So the sandbox has a mutating
 * webhook, which replaces the examples' endpoint and creates the Secrets that are named next to it.
 */

export const EXAMPLE_ENDPOINT = 'http://127.0.0.1:9000';

interface AdmissionRequest {
  uid: string;
  namespace: string;
  dryRun?: boolean;
  object: object;
}

interface NamedStorage {
  s3?: { endpoint?: string; credentialsSecretRef?: { name: string } };
  encryptionSecretRef?: { name: string };
}

// A template keeps the examples' endpoint, so that the Secrets are created where an object is made from it.
const WITH_STORAGE = KINDS.filter(({ resource }) => !resource.kind.endsWith('Template'))
  .map(({ resource, schema }) => ({ ...resource, fields: storageFields(openApiSchema(schema), []) }))
  .filter(({ fields }) => fields.length > 0);

function storageFields({ properties = {} }: JsonSchema, path: string[]): string[][] {
  if ('s3' in properties) return [path];
  return Object.entries(properties).flatMap(([name, schema]) =>
    name === 'status' ? [] : storageFields(schema as JsonSchema, [...path, name]),
  );
}

export async function startStorageWebhook(
  context: SandboxContext,
  kube: KubeApi,
  { ca, webhook }: Credentials,
  storageUrl: string,
): Promise<void> {
  const { host } = context.network;
  const app = Fastify({ https: { cert: readFileSync(webhook.cert), key: readFileSync(webhook.key) } });
  for (const { plural, fields } of WITH_STORAGE) {
    app.post<{ Body: { request: AdmissionRequest } }>(`/${plural}`, async ({ body: { request } }) => {
      const patch: Operation[] = [];
      const review = (response: object): object => ({
        apiVersion: 'admission.k8s.io/v1',
        kind: 'AdmissionReview',
        response: { uid: request.uid, ...response },
      });
      try {
        for (const pointer of fields.map((field) => `/${field.join('/')}`)) {
          if (!(await offerStorage(context, kube, request, storageAt(request.object, pointer)))) continue;
          patch.push({ op: 'replace', path: `${pointer}/s3/endpoint`, value: storageUrl });
        }
      } catch (error) {
        return review({ allowed: false, status: { message: explain(error) } });
      }
      if (patch.length === 0) return review({ allowed: true });
      return review({
        allowed: true,
        patchType: 'JSONPatch',
        patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
        warnings: [`The sandbox has replaced ${EXAMPLE_ENDPOINT} with its own storage, ${storageUrl}.`],
      });
    });
  }
  await app.listen({ host, port: PORTS.storageWebhook });

  const namesExample = (field: string[]): string =>
    `object.?${[...field, 's3', 'endpoint'].join('.?')}.orValue('') == '${EXAMPLE_ENDPOINT}'`;
  const webhooks = WITH_STORAGE.map(({ plural, fields }) => ({
    name: `${plural}.sandbox.${GROUP}`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'NoneOnDryRun',
    clientConfig: {
      url: `https://${host}:${PORTS.storageWebhook}/${plural}`,
      caBundle: Buffer.from(ca.cert).toString('base64'),
    },
    rules: [{ apiGroups: [GROUP], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [plural] }],
    matchConditions: [{ name: 'names-the-example', expression: fields.map(namesExample).join(' || ') }],
  }));
  // Mutating webhooks run in the order of their names. This one comes first, so Quorate's sees the final endpoint.
  const configuration = { metadata: { name: 'local-storage' }, webhooks };
  await kube.create(resource('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration'), configuration);
}

function storageAt(object: object, pointer: string): NamedStorage {
  try {
    return (jsonPatch.getValueByPointer(object, pointer) as NamedStorage | undefined) ?? {};
  } catch {
    return {};
  }
}

/** Returns whether the sandbox's storage is meant. It is not if the Secret holds other credentials. */
async function offerStorage(
  { paths, settings }: SandboxContext,
  kube: KubeApi,
  { namespace, dryRun }: AdmissionRequest,
  { s3, encryptionSecretRef }: NamedStorage,
): Promise<boolean> {
  if (s3?.endpoint !== EXAMPLE_ENDPOINT || !s3.credentialsSecretRef?.name) return false;
  const { name } = s3.credentialsSecretRef;
  const { accessKeyId, secretAccessKey, encryptionKey } = storageSecrets(layout(settings.machinesIn ?? paths.dir));
  const existing = await kube.get(SECRETS, { namespace, name });
  if (existing && secretText(existing, 'accessKeyID') !== accessKeyId) return false;
  if (!isExecutable(settings.minio)) {
    throw new UserError(
      `The sandbox's storage needs MinIO, and there is no ${settings.minio}. "quorate sandbox up" installs it.`,
    );
  }
  if (dryRun) return true;

  const contents = new Map<string, Record<string, string>>([[name, { accessKeyID: accessKeyId, secretAccessKey }]]);
  const keyName = encryptionSecretRef?.name;
  if (keyName) contents.set(keyName, { ...contents.get(keyName), key: encryptionKey });
  for (const [name, stringData] of contents) {
    const secret = { metadata: { namespace, name }, stringData };
    await kube.create(SECRETS, secret).catch((error: unknown) => {
      if (!hasReason(error, 'AlreadyExists')) throw error;
    });
  }
  return true;
}
