import { spawn } from 'node:child_process';
import { createHash, generateKeyPairSync, randomBytes, verify } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request as forward } from 'node:http';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BlobServiceClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { agentFor } from '../../../lib/backup/buckets/requests.ts';
import { freePort, writeCertificate } from './object-storage.ts';

/** The programs are large, so a person provides them. Each server has `storage` and `secret` as a user writes them. */

export const AZURITE = process.env.QUORATE_AZURITE;
export const FAKE_GCS = process.env.QUORATE_FAKE_GCS_SERVER;

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;

async function run(command, args, env, prepare) {
  const child = spawn(command, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const exited = once(child, 'exit');
  const stop = () => (child.kill('SIGKILL'), exited);
  for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(100)) {
    try {
      await prepare();
      return stop;
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue;
      await stop();
      throw new Error(`${command} did not start: ${output}`, { cause: error });
    }
  }
}

async function withCertificate() {
  const home = mkdtempSync(join(tmpdir(), 'quorate-storage-'));
  const caCert = await writeCertificate(home, HOST);
  const remove = () => rmSync(home, { recursive: true, force: true });
  return { home, caCert, cert: join(home, 'public.crt'), key: join(home, 'private.key'), remove };
}

/** An HTTPS server on loopback. `answer` gets each request with its `body`, and `requests` keeps them. */
export async function startServer(answer) {
  const { caCert, cert, key, remove } = await withCertificate();
  const requests = [];
  async function receive(request, response) {
    const { method, headers, url: target } = request;
    const body = Buffer.concat(await request.toArray());
    requests.push({ method, headers, url: new URL(target, origin) });
    response.json = (value, status = 200) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    await answer({ ...requests.at(-1), target, body }, response);
  }
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (request, response) => {
    receive(request, response).catch(() => response.destroy());
  });
  remove();
  await once(server.listen(0, HOST), 'listening');
  const origin = `https://${HOST}:${server.address().port}`;
  return { origin, caCert, requests, stop: () => server.close().closeAllConnections() };
}

export async function startAzurite() {
  const { home, caCert, cert, key, remove } = await withCertificate();
  const [account, accountKey, port] = ['tester', randomBytes(64).toString('base64'), await freePort(HOST)];
  const azure = { endpoint: `https://${HOST}:${port}/${account}`, account, container: 'backups' };
  const options = { agent: agentFor(azure.endpoint, caCert), retryOptions: { maxTries: 1 } };
  const service = new BlobServiceClient(azure.endpoint, new StorageSharedKeyCredential(account, accountKey), options);
  const args = [AZURITE, '--disableTelemetry', '--inMemoryPersistence', '--silent', '--oauth', 'basic'];
  args.push('--blobHost', HOST, '--blobPort', String(port), '--cert', cert, '--key', key);
  const env = { HOME: home, AZURITE_ACCOUNTS: `${account}:${accountKey}` };
  const stop = await run(process.execPath, args, env, () => service.createContainer(azure.container));
  return { storage: { azure }, secret: { accountKey, 'ca.crt': caCert }, caCert, stop: () => stop().finally(remove) };
}

export function serviceAccount(origin) {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const file = {
    type: 'service_account',
    client_email: 'backups@project.example',
    private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    token_uri: `${origin}/token`,
  };
  return { file, privateKey, publicKey };
}

/** Checks a URL by the rules of Google's signatures of version 4. */
function isSigned(method, url, publicKey) {
  const query = new URLSearchParams(url.search);
  const signature = Buffer.from(query.get('X-Goog-Signature') ?? '', 'hex');
  query.delete('X-Goog-Signature');
  query.sort();
  const request = [method, url.pathname, query, `host:${url.hostname}\n`, 'host', 'UNSIGNED-PAYLOAD'].join('\n');
  const scope = query.get('X-Goog-Credential')?.replace(/^[^/]+\//, '');
  const digest = createHash('sha256').update(request).digest('hex');
  const signed = ['GOOG4-RSA-SHA256', query.get('X-Goog-Date'), scope, digest].join('\n');
  return /^\d+$/.test(query.get('X-Goog-Expires')) && verify('sha256', Buffer.from(signed), publicKey, signature);
}

/** The emulator admits anyone, so a server in front of it gives out `token`, and demands that or a signed URL. */
export async function startFakeGcs() {
  const [port, token] = [await freePort(HOST), randomBytes(16).toString('hex')];
  const front = await startServer(({ method, url, target, headers, body }, response) => {
    if (url.pathname === '/token') {
      const [head, claims, signature] = new URLSearchParams(body.toString()).get('assertion').split('.');
      return verify('sha256', Buffer.from(`${head}.${claims}`), account.publicKey, Buffer.from(signature, 'base64url'))
        ? response.json({ access_token: token, expires_in: 3600 })
        : response.json({ error: 'invalid_grant', error_description: 'The signature is wrong.' }, 400);
    }
    if (headers.authorization !== `Bearer ${token}` && !isSigned(method, url, account.publicKey))
      return response.json({ error: { message: 'Who are you?', errors: [{ reason: 'forbidden' }] } }, 403);
    return forward({ host: HOST, port, method, path: target, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    )
      .on('error', () => response.destroy())
      .end(body);
  });
  const { origin: endpoint, caCert, requests } = front;
  const account = serviceAccount(endpoint);
  const args = ['-backend', 'memory', '-scheme', 'http', '-host', HOST, '-port', String(port), '-log-level', 'error'];
  args.push('-public-host', new URL(endpoint).host, '-external-url', endpoint);
  const stop = await run(FAKE_GCS, args, {}, async () => {
    const created = await fetch(`http://${HOST}:${port}/storage/v1/b`, { method: 'POST', body: '{"name":"backups"}' });
    if (!created.ok) throw new Error(await created.text());
  });
  const secret = { serviceAccountKey: JSON.stringify(account.file), 'ca.crt': caCert };
  const storage = { gcs: { endpoint, bucket: 'backups' } };
  return { storage, secret, caCert, requests, token, account, stop: () => (front.stop(), stop()) };
}
