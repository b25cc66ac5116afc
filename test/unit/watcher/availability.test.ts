import { X509Certificate } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { KubeError } from '../../../lib/kube/api.ts';
import { secretText } from '../../../lib/kube/objects.ts';
import { Election } from '../../../lib/kube/lease.ts';
import { isSignedBy } from '../../../lib/pki/certificates.ts';
import { CertificateRenewer } from '../../../services/watcher/webhook-certificate.ts';
import { eventually, memoryLog } from '../../support/programs/backing-services.ts';

const { log } = memoryLog();

/** One object of each kind, written by compare-and-swap. */
function store(...initial) {
  const objects = Object.fromEntries(initial.map((object) => [object.kind, { metadata: {}, ...object }]));
  const writes = [];
  const write = async ({ kind }, object) => {
    if (objects[kind]?.metadata.resourceVersion !== object.metadata.resourceVersion)
      throw new KubeError(409, 'Conflict', '');
    objects[kind] = { ...object, metadata: { resourceVersion: `${writes.push(kind)}` } };
  };
  return { objects, writes, get: async ({ kind }) => structuredClone(objects[kind]), create: write, replace: write };
}

test('a leader that is cut off steps down, and stands by once it is back', async () => {
  const kube = store();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const history = [];
  const contend = (identity, api) => {
    const lead = async (term) => {
      history.push(`${identity} leads`);
      await new Promise((resolve) => term.addEventListener('abort', resolve));
      history.push(`${identity} ends`);
    };
    return new Election(api, { lease: { namespace: 'a', name: 'b' }, identity, seconds: 1 }, log).run(
      lead,
      stop.signal,
    );
  };
  const get = vi.fn(kube.get);
  void contend('first', { ...kube, get });
  await eventually(() => expect(history).toEqual(['first leads']));
  get.mockRejectedValue(new Error('no route'));
  await eventually(() => expect(history).toEqual(['first leads', 'first ends']));
  void contend('second', kube);
  await eventually(() => expect(history.at(-1)).toBe('second leads'));
  get.mockReset();
  await eventually(() => expect(get.mock.calls.length).toBeGreaterThan(1));
  expect(history).toHaveLength(3);
  expect(kube.objects.Lease.spec).toMatchObject({ holderIdentity: 'second', leaseTransitions: 1 });
});

describe("the webhook's certificate", () => {
  const KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
  const DAY = 86_400_000;

  async function installed() {
    const webhooks = () => [{ clientConfig: { service: { namespace: 'a', name: 'hook' } } }];
    const kube = store({ kind: 'Secret' }, ...KINDS.map((kind) => ({ kind, webhooks: webhooks() })));
    const renewer = new CertificateRenewer(kube, { namespace: 'a', name: 'tls' }, log);
    await renewer.reconcile();
    const served = () => secretText(kube.objects.Secret, 'tls.crt');
    const bundle = (kind) => atob(kube.objects[kind].webhooks[0].clientConfig.caBundle).split(/(?=-----BEGIN)/);
    const isTrusted = (cert) => KINDS.every((kind) => bundle(kind).some((ca) => isSignedBy(cert, ca)));
    return { kube, renewer, served, bundle, isTrusted };
  }

  test('is made for the Service, and then left alone for half its life', async () => {
    const { kube, renewer, served, isTrusted } = await installed();
    expect(new X509Certificate(served()).subjectAltName).toBe('DNS:hook.a.svc');
    expect(isTrusted(served())).toBe(true);
    await renewer.reconcile(Date.now() + 180 * DAY);
    expect(kube.writes).toEqual(['Secret', ...KINDS]);
  });

  test('is replaced only after a whole interval in which both registrations trusted the next one', async () => {
    const { kube, renewer, served, isTrusted } = await installed();
    const first = served();
    const later = Date.now() + 185 * DAY;
    const { replace } = kube;
    kube.replace = (kind, object) =>
      kind.kind === KINDS[1] ? Promise.reject(new Error('refused')) : replace(kind, object);
    for (let attempt = 0; attempt < 4; attempt++) await expect(renewer.reconcile(later)).rejects.toThrow('refused');
    kube.replace = replace;
    await renewer.reconcile(later);
    await renewer.reconcile(later);
    expect(served()).toBe(first);
    await renewer.reconcile(later);
    expect(served()).not.toBe(first);
    expect([isTrusted(first), isTrusted(served())]).toEqual([true, true]);
  });

  test('is made anew once it has expired, and its CA is dropped', async () => {
    const { renewer, served, bundle, isTrusted } = await installed();
    const first = served();
    await renewer.reconcile(Date.now() + 366 * DAY);
    expect([isTrusted(first), isTrusted(served()), bundle(KINDS[0]).length]).toEqual([false, true, 1]);
  });

  test('gets back a caBundle that was wiped', async () => {
    const { kube, renewer, served, isTrusted } = await installed();
    const first = served();
    kube.objects[KINDS[0]].webhooks[0].clientConfig.caBundle = '';
    await renewer.reconcile();
    expect([served(), isTrusted(first)]).toEqual([first, true]);
  });

  test('stays trusted when the Secret is emptied, because webhooks go on serving it for a while', async () => {
    const { kube, renewer, served, isTrusted } = await installed();
    const first = served();
    delete kube.objects.Secret.data;
    await renewer.reconcile();
    expect(served()).not.toBe(first);
    expect([isTrusted(first), isTrusted(served())]).toEqual([true, true]);
  });
});
