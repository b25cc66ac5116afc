import { X509Certificate } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { explain } from '../../lib/process/errors.ts';
import { hasReason, type KubeApi, type ObjectName } from '../../lib/kube/api.ts';
import { secretText, type KubeObject, type Secret } from '../../lib/kube/objects.ts';
import { resource, SECRETS } from '../../lib/kube/resources.ts';
import type { Logger } from '../../lib/process/log.ts';
import { createCa, isKeyPair, isSignedBy, issueCertificate, validityOf } from '../../lib/pki/certificates.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';

/**
 * Issues and renews the webhook's certificate where there is no cert-manager. The watcher does this, not the webhook:
 * whoever may write a webhook configuration can have every Secret sent to them, and the webhook must see no Secret.
 *
 * Each certificate has a CA of its own, whose key is thrown away. A CA is trusted before its certificate is served, and
 * until it expires, so it does not matter how late a webhook gets the new files.
 */

interface Registration extends KubeObject {
  webhooks?: { clientConfig: { caBundle?: string; service?: { namespace: string; name: string } } }[];
}

interface Keys {
  serving?: KeyPair;
  next?: KeyPair;
  caCerts: string[];
}

const DAYS = 365;
const NAME = 'quorate';
const API_VERSION = 'admissionregistration.k8s.io/v1';
const KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Every watcher runs one. They need no leader, since each write is a compare-and-swap. */
export class CertificateRenewer {
  readonly #kube: KubeApi;
  readonly #secret: ObjectName;
  readonly #log: Logger;
  /** The next certificate, if the last reconcile found its CA registered. API servers have since had time to load that CA. */
  #trusted: string | undefined;

  constructor(kube: KubeApi, secret: ObjectName, log: Logger) {
    this.#kube = kube;
    this.#secret = secret;
    this.#log = log;
  }

  async run(everyMs: number, signal: AbortSignal): Promise<void> {
    let reported: string | undefined;
    do {
      const error = await this.reconcile().then(
        () => undefined,
        (cause: unknown) => (hasReason(cause, 'Conflict') ? undefined : explain(cause)),
      );
      if (error !== undefined && error !== reported)
        this.#log.warn({ error }, "could not renew the webhook's certificate");
      reported = error;
    } while (await sleep(everyMs, true, { signal }).catch(() => false));
  }

  async reconcile(now = Date.now()): Promise<void> {
    // These are read before the Secret, so that a bundle from an older Secret can't overwrite one from a newer.
    const registrations = await Promise.all(KINDS.map((kind) => this.#registration(kind)));
    const secret = await this.#kube.get(SECRETS, this.#secret);
    if (!secret)
      throw new Error(`The Secret ${this.#secret.name} of --webhook-secret does not exist. Create it empty.`);
    const hosts = hostsOf(registrations);
    // Webhooks go on serving the old certificate for a while after its Secret is lost.
    const bundle = secret.data?.['ca.crt'] ?? registrations[0]?.webhooks?.[0]?.clientConfig.caBundle ?? '';
    const stored = readKeys({ ...secret, data: { ...secret.data, 'ca.crt': bundle } }, hosts, now);
    const registered = stored.next && registrations.every((each) => trusts(each, stored));
    const promote = registered && this.#trusted === stored.next?.cert;
    this.#trusted = registered ? stored.next?.cert : undefined;

    const keys = promote ? { ...stored, serving: stored.next, next: undefined } : await renewed(stored, hosts, now);
    const data = encode(keys);
    if (!isDeepStrictEqual(data, secret.data)) await this.#kube.replace(SECRETS, { ...secret, data });
    if (keys.serving !== stored.serving) this.#log.info('the webhook has a new certificate');
    for (const registration of registrations) if (!trusts(registration, keys)) await this.#register(registration, keys);
  }

  async #registration(kind: string): Promise<Registration> {
    const registration = await this.#kube.get(resource<Registration>(API_VERSION, kind), { name: NAME });
    if (!registration) throw new Error(`The ${kind} ${NAME} does not exist.`);
    return registration;
  }

  async #register(registration: Registration, keys: Keys): Promise<void> {
    const webhooks = registration.webhooks?.map((webhook) => ({
      ...webhook,
      clientConfig: { ...webhook.clientConfig, caBundle: bundleOf(keys) },
    }));
    await this.#kube.replace(resource<Registration>(API_VERSION, registration.kind), { ...registration, webhooks });
  }
}

function hostsOf(registrations: Registration[]): string[] {
  const services = registrations.flatMap(({ webhooks = [] }) => webhooks.flatMap((w) => w.clientConfig.service ?? []));
  if (services.length === 0) throw new Error(`The webhook configurations named ${NAME} name no Service.`);
  return [...new Set(services.map(({ namespace, name }) => `${name}.${namespace}.svc`))];
}

/** Leaves out whatever has expired, is damaged, or is for another Service. */
function readKeys(secret: Secret, hosts: string[], now: number): Keys {
  const isCurrent = (cert: string): boolean => (validityOf(cert)?.notAfter ?? 0) > now;
  const caCerts = (secretText(secret, 'ca.crt')?.match(CERTIFICATE) ?? []).filter(isCurrent);
  const read = (name: string): KeyPair | undefined => {
    const pair = { cert: secretText(secret, `${name}.crt`) ?? '', key: secretText(secret, `${name}.key`) ?? '' };
    const usable =
      isKeyPair(pair) &&
      isCurrent(pair.cert) &&
      caCerts.some((ca) => isSignedBy(pair.cert, ca)) &&
      hosts.every((host) => new X509Certificate(pair.cert).checkHost(host));
    return usable ? pair : undefined;
  };
  return { serving: read('tls'), next: read('next'), caCerts };
}

async function renewed(keys: Keys, hosts: string[], now: number): Promise<Keys> {
  const validity = keys.serving && validityOf(keys.serving.cert);
  if (validity && (keys.next || now < (validity.notBefore + validity.notAfter) / 2)) return keys;
  const ca = await createCa(`quorate-webhook-ca-${now}`, DAYS);
  const pair = await issueCertificate(ca, {
    commonName: 'quorate-webhook',
    usages: ['server'],
    hosts,
    days: DAYS,
  });
  const caCerts = [...keys.caCerts, ca.cert.trim()];
  return validity ? { ...keys, next: pair, caCerts } : { serving: pair, caCerts };
}

function trusts({ webhooks = [] }: Registration, keys: Keys): boolean {
  return webhooks.every(({ clientConfig }) => clientConfig.caBundle === bundleOf(keys));
}

function encode(keys: Keys): Record<string, string> {
  const entries = (name: string, pair?: KeyPair): Record<string, string> =>
    pair ? { [`${name}.crt`]: base64(pair.cert), [`${name}.key`]: base64(pair.key) } : {};
  return { 'ca.crt': bundleOf(keys), ...entries('tls', keys.serving), ...entries('next', keys.next) };
}

const bundleOf = ({ caCerts }: Keys): string => base64(`${caCerts.join('\n')}\n`);
const base64 = (text: string): string => Buffer.from(text).toString('base64');
