import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Registry } from '../../../lib/process/metrics.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { ServingCertificate } from '../../../services/webhook/tls.ts';
import { startWebhook } from '../../../services/webhook/webhook.ts';
import { credentials, memoryLog } from '../../support/programs/backing-services.ts';

async function servingFiles() {
  const files = await credentials('https://127.0.0.1:1');
  onTestFinished(files.remove);
  return { ...files, tlsCert: join(files.dir, 'tls.crt'), tlsKey: join(files.dir, 'tls.key') };
}

test('a new pair is served only once both of its files are there', async () => {
  const { tlsCert, tlsKey } = await servingFiles();
  const next = await createCa('next', 1, 'RSA-2048');
  const { log, lines } = memoryLog();
  const serve = vi.fn();
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  new ServingCertificate(tlsCert, tlsKey).follow(serve, log);
  for (const change of [() => {}, () => rmSync(tlsCert), () => writeFileSync(tlsCert, next.cert)]) {
    change();
    vi.advanceTimersByTime(3000);
  }
  expect(serve).not.toHaveBeenCalled();
  expect(lines.map(({ error }) => error)).toEqual([
    expect.stringMatching(/^Can't read/),
    expect.stringMatching(/and its key/),
  ]);
  writeFileSync(tlsKey, next.key);
  vi.advanceTimersByTime(3000);
  expect(serve.mock.calls).toEqual([[next]]);
});

test('a review that makes no sense is counted apart from errors', async () => {
  const files = await servingFiles();
  const registry = new Registry();
  const webhook = await startWebhook({ ...files, host: '127.0.0.1', port: 0 }, memoryLog().log, registry);
  onTestFinished(() => webhook.close());
  const dispatcher = new Agent({ connect: { ca: readFileSync(join(files.dir, 'ca.crt')) } });
  const headers = { 'content-type': 'application/json' };
  for (const body of ['{', '{}'])
    await (await request(`${webhook.url}/mutate`, { method: 'POST', headers, body, dispatcher })).body.dump();
  const { values } = await registry.getSingleMetric('quorate_admission_reviews_total').get();
  expect(values.filter(({ value }) => value > 0)).toEqual([
    { labels: { webhook: 'mutate', result: 'malformed' }, value: 2 },
  ]);
});
