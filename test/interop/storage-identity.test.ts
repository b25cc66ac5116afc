import { execFile } from 'node:child_process';
import { randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { promisify } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { readStorageAccess } from '../../functions/effects/storage.ts';
import { ChangeLog } from '../../lib/backup/changes/log.ts';
import { parseIdentityGrants } from '../../lib/backup/identity-grants.ts';
import { explain } from '../../lib/process/errors.ts';
import { AZURITE, FAKE_GCS, startAzurite, startFakeGcs, startServer } from '../support/programs/storage-emulators.ts';
import {
  accessWith,
  allowOnlyLoopback,
  changed,
  curl,
  failureOf,
  METADATA,
  never,
  snapshotOf,
  startMinio,
  temporaryFile,
} from '../support/storage-kinds.ts';

/** The workers' cloud identity, against token servers and a metadata service on loopback. */

allowOnlyLoopback();

const SNAPSHOT = snapshotOf(4096);
const POD_TOKEN = 'the-token-of-the-pod';

let openStore, metadataService;
beforeEach(async () => {
  // A worker shares an identity between its stores, so each test needs a worker's modules anew.
  vi.resetModules();
  ({ openStore } = await import('../../lib/backup/store.ts'));
  const service = { asked: [], answers: {} };
  const server = createServer((request, response) => {
    const [path] = request.url.split('?');
    service.asked.push(path);
    const answer = service.answers[path];
    response.writeHead(answer ? 200 : 404, { 'metadata-flavor': 'Google' }).end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  metadataService = { ...service, url: `http://${host}` };
  setVariables({
    AWS_EC2_METADATA_SERVICE_ENDPOINT: metadataService.url,
    AZURE_POD_IDENTITY_AUTHORITY_HOST: metadataService.url,
    GCE_METADATA_HOST: host,
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    CLOUDSDK_CONFIG: '/dev/null',
  });
  return () => server.close().closeAllConnections();
});

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

/** The server stops with the test. Until then its CA is trusted, as NODE_EXTRA_CA_CERTS does it for a worker. */
async function trusted(starting) {
  const [server, before] = [await starting, getCACertificates()];
  setDefaultCACertificates([...before, server.caCert]);
  onTestFinished(() => (setDefaultCACertificates(before), server.stop()));
  return server;
}

async function storeOf(namespace, storage) {
  const place = changed(storage, { prefix: 'fleet' });
  const grants = parseIdentityGrants('allow', JSON.stringify([{ namespaces: ['team-a', 'team-b'], ...place }]));
  return openStore(await readStorageAccess({}, namespace, changed(place, { useCloudIdentity: true }), grants));
}

async function withRoleForServiceAccount() {
  const server = await trusted(startMinio());
  const sts = await trusted(
    startServer(({ body }, response) => {
      const fields = { AccessKeyId: server.accessKeyId, SecretAccessKey: server.secretAccessKey };
      const xml = Object.entries({ ...fields, Expiration: new Date(Date.now() + 3_600_000).toISOString() })
        .map(([name, value]) => `<${name}>${value}</${name}>`)
        .join('');
      const action = 'AssumeRoleWithWebIdentity';
      if (new URLSearchParams(body.toString()).get('WebIdentityToken') !== POD_TOKEN) response.statusCode = 403;
      response.end(
        `<${action}Response><${action}Result><Credentials>${xml}</Credentials></${action}Result></${action}Response>`,
      );
    }),
  );
  setVariables({
    AWS_ROLE_ARN: 'arn:aws:iam::000000000000:role/quorate',
    AWS_WEB_IDENTITY_TOKEN_FILE: temporaryFile(POD_TOKEN),
    AWS_ENDPOINT_URL_STS: sts.origin,
  });
  return { server, sts, tokenRequests: () => sts.requests.length };
}

async function withAzureWorkloadIdentity() {
  const [server, tenant] = [await trusted(startAzurite()), randomUUID()];
  const login = await trusted(
    startServer(({ method, body }, response) => {
      const base = `${login.origin}/${tenant}`;
      if (method === 'GET') {
        const endpoints = { token_endpoint: `${base}/token`, authorization_endpoint: `${base}/authorize` };
        return response.json({ ...endpoints, issuer: `${base}/v2.0`, jwks_uri: `${base}/keys` });
      }
      if (new URLSearchParams(body.toString()).get('client_assertion') !== POD_TOKEN)
        return response.json({ error: 'invalid_client', error_description: 'The token is wrong.' }, 401);
      const now = Math.floor(Date.now() / 1000);
      const times = { iat: now - 60, nbf: now - 60, exp: now + 3600 };
      const names = { iss: `https://sts.windows.net/${tenant}/`, aud: 'https://storage.azure.com', tid: tenant };
      const parts = [{ alg: 'RS256' }, { ...times, ...names, oid: randomUUID() }, 'unchecked'];
      const token = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
      return response.json({ token_type: 'Bearer', expires_in: 3600, access_token: token });
    }),
  );
  setVariables({
    AZURE_AUTHORITY_HOST: login.origin,
    AZURE_TENANT_ID: tenant,
    AZURE_CLIENT_ID: randomUUID(),
    AZURE_FEDERATED_TOKEN_FILE: temporaryFile(POD_TOKEN),
  });
  return { server, tokenRequests: () => login.requests.filter(({ method }) => method === 'POST').length };
}

/** The Pod's token is exchanged for one that may act as the service account, which signs URLs through IAM. */
async function withGoogleFederation() {
  const server = await trusted(startFakeGcs());
  const iam = await trusted(
    startServer(({ url, headers, body }, response) => {
      if (url.pathname === '/exchange' && new URLSearchParams(body.toString()).get('subject_token') === POD_TOKEN)
        return response.json({ access_token: 'exchanged', token_type: 'Bearer', expires_in: 3600 });
      if (headers.authorization !== 'Bearer exchanged')
        return response.json({ error: 'invalid_grant', error_description: 'The token is wrong.' }, 400);
      if (url.pathname.endsWith(':generateAccessToken'))
        return response.json({ accessToken: server.token, expireTime: new Date(Date.now() + 3_600_000) });
      const payload = Buffer.from(JSON.parse(body).payload, 'base64');
      return response.json({ signedBlob: sign('sha256', payload, server.account.privateKey).toString('base64') });
    }),
  );
  const account = `${iam.origin}/v1/projects/-/serviceAccounts/${server.account.file.client_email}`;
  const configuration = {
    type: 'impersonated_service_account',
    service_account_impersonation_url: `${account}:generateAccessToken`,
    source_credentials: {
      type: 'external_account',
      audience: 'quorate',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${iam.origin}/exchange`,
      credential_source: { file: temporaryFile(POD_TOKEN) },
    },
  };
  setVariables({ GOOGLE_APPLICATION_CREDENTIALS: temporaryFile(JSON.stringify(configuration)) });
  return { server, tokenRequests: () => iam.requests.filter(({ url }) => url.pathname === '/exchange').length };
}

describe.for([
  ['AWS', withRoleForServiceAccount, true],
  ['Azure', withAzureWorkloadIdentity, AZURITE],
  ['Google', withGoogleFederation, FAKE_GCS],
])('in %s', ([, setUp, hasEmulator]) => {
  const withEmulator = test.skipIf(!hasEmulator);

  withEmulator('a backup is saved, verified, downloaded and removed with one token', async () => {
    const { server, tokenRequests } = await setUp();
    const [store, path] = [() => storeOf('team-a', server.storage), 'fleet/team-a/prod/1'];
    await (await store()).check('fleet/team-a/prod', never);
    await (await store()).save(path, Readable.from(SNAPSHOT), METADATA, never);
    expect(await (await store()).verify(path, never)).toMatchObject(METADATA);
    const { url } = await (await store()).download(path, 600);
    expect(gunzipSync(await curl(url, server.caCert)).equals(SNAPSHOT)).toBe(true);
    await (await store()).remove(path);
    expect(await (await store()).list('fleet/team-a', never)).toEqual([]);
    expect([tokenRequests(), metadataService.asked]).toEqual([1, []]);
  });

  withEmulator('the log of changes is written, found and removed', async () => {
    const { server } = await setUp();
    const { objects } = await storeOf('team-a', server.storage);
    const [log, run] = [new ChangeLog(objects, 'fleet/team-a/prod', METADATA.clusterId), { time: 1000, revision: 1 }];
    const segment = { points: [{ time: 2000, revision: 1 }], leases: {}, revisions: [] };
    const head = await log.append(await log.begin(run, undefined, never), segment, 2000, never);
    expect([await log.head(never), await log.runs(never)]).toEqual([head, [run]]);
    expect(await log.segment(run, (await log.segments(run, never))[1], never)).toMatchObject(segment);
    await log.removeBefore({ time: 3000, revision: 1 }, never);
    expect(await log.runs(never)).toEqual([]);
  });

  withEmulator("a namespace can't use another's backup", async () => {
    const { server } = await setUp();
    const [owner, other] = [await storeOf('team-a', server.storage), await storeOf('team-b', server.storage)];
    await owner.save('fleet/team-a/prod/1', Readable.from(SNAPSHOT), METADATA, never);
    for (const folder of ['team-a', 'team-b/../team-a', 'team-b/%2e%2e/team-a', String.raw`team-b/..\team-a`]) {
      const path = `fleet/${folder}/prod/1`;
      const requests = [
        () => other.verify(path, never),
        () => other.download(path, 60),
        () => other.remove(path),
        () => other.list(path, never),
        () => other.save(`${path}0`, Readable.from(SNAPSHOT), METADATA, never),
      ];
      for (const request of requests)
        await expect(request()).rejects.toThrow(/only plain paths below fleet\/team-b\/|is not the path of a folder/);
    }
    expect(await owner.list('fleet/team-a', never)).toMatchObject([{ path: 'fleet/team-a/prod/1', facts: METADATA }]);
  });

  withEmulator("a storage with a Secret doesn't touch the identity", async () => {
    const { server, tokenRequests } = await setUp();
    const store = openStore(await accessWith(server.storage, server.secret));
    await store.save('own/1', Readable.from(SNAPSHOT), METADATA, never);
    await store.download('own/1', 60);
    expect([tokenRequests(), metadataService.asked]).toEqual([0, []]);
  });
});

test("a command uses the person's own identity, but only if they ask for it", async () => {
  const { server, sts, tokenRequests } = await withRoleForServiceAccount();
  const store = openStore(await accessWith(server.storage, server.secret));
  await store.save('team-a/prod/1', Readable.from(SNAPSHOT), METADATA, never);
  const storage = { ...changed(server.storage, { useCloudIdentity: true }), encryption: 'None' };
  const command = ['services/cli/main.ts', 'backup', 'list', '--storage', temporaryFile(JSON.stringify(storage))];
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: temporaryFile(`${server.caCert}\n${sts.caCert}`) };
  const list = (...flags) => promisify(execFile)(process.execPath, [...command, ...flags], { env, timeout: 120_000 });
  await expect(list()).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining('add --use-my-identity') });
  expect(tokenRequests()).toBe(0);
  expect((await list('--use-my-identity')).stdout).toContain('team-a/prod/1');
});

test("EKS's Pod Identity agent gives the credentials", async () => {
  const server = await trusted(startMinio());
  const { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey } = server;
  const Expiration = new Date(Date.now() + 3_600_000);
  metadataService.answers['/credentials'] = { AccessKeyId, SecretAccessKey, Token: '', Expiration };
  setVariables({
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `${metadataService.url}/credentials`,
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: temporaryFile(POD_TOKEN),
  });
  await (await storeOf('team-a', server.storage)).check('fleet/team-a/prod', never);
  expect(metadataService.asked).toEqual(['/credentials']);
});

test.skipIf(!FAKE_GCS)("GKE's metadata service gives the token", async () => {
  const server = await trusted(startFakeGcs());
  const path = '/computeMetadata/v1/instance/service-accounts/default/token';
  metadataService.answers['/computeMetadata/v1/instance'] = {};
  metadataService.answers[path] = { access_token: server.token, expires_in: 3600 };
  await (await storeOf('team-a', server.storage)).check('fleet/team-a/prod', never);
  expect(metadataService.asked).toContain(path);
});

test('a worker without an identity says so', async () => {
  const store = await storeOf('team-a', (await trusted(startMinio())).storage);
  expect(explain(await failureOf(store.check('fleet/team-a/prod', never)))).toContain('Could not load credentials');
});
