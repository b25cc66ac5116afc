import { setTimeout as sleep } from 'node:timers/promises';
import { explain } from '../process/errors.ts';
import { hasReason, type KubeApi } from './api.ts';
import type { KubeObject } from './objects.ts';
import { resource } from './resources.ts';
import type { Logger } from '../process/log.ts';

interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const LEASES = resource<Lease>('coordination.k8s.io/v1', 'Lease');

export interface ElectionOptions {
  lease: { namespace: string; name: string };
  identity: string;
  seconds: number;
}

const TRIES_PER_DURATION = 5;

/**
 * Leader election on a Lease. It does not fence: a leader whose process was stalled may overlap with the next leader
 * until it tries to renew.
 */
export class Election {
  readonly #kube: KubeApi;
  readonly #options: ElectionOptions;
  readonly #log: Logger;
  // Expiry is judged by how long this process has seen no change, so clocks need not agree.
  #seen: { version?: string; at: number } = { at: 0 };
  #renewedAt = -Infinity;
  #reported: string | undefined;

  constructor(kube: KubeApi, options: ElectionOptions, log: Logger) {
    this.#kube = kube;
    this.#options = options;
    this.#log = log;
  }

  /**
   * Runs `lead` each time this process becomes leader, with a signal that aborts when it loses the Lease. Releases the
   * Lease when `signal` aborts.
   */
  async run(lead: (term: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void> {
    const { identity, seconds } = this.#options;
    let term: { over: AbortController; work: Promise<void> } | undefined;
    while (!signal.aborted) {
      const holds = await this.#holds();
      if (holds && !term) {
        this.#log.info({ identity }, 'leading');
        const over = new AbortController();
        term = { over, work: lead(AbortSignal.any([over.signal, signal])) };
      } else if (!holds && term) {
        this.#log.warn({ identity }, 'lost the Lease');
        term.over.abort();
        await term.work;
        term = undefined;
      }
      await sleep((seconds * 1000) / TRIES_PER_DURATION, undefined, { signal }).catch(() => {});
    }
    if (term) await Promise.all([term.work, this.#release().catch((error: unknown) => this.#report(error))]);
  }

  async #holds(): Promise<boolean> {
    const started = performance.now();
    try {
      const holds = await this.#claim();
      this.#renewedAt = holds ? started : -Infinity;
      this.#reported = undefined;
      return holds;
    } catch (error) {
      if (!hasReason(error, 'Conflict') && !hasReason(error, 'AlreadyExists')) this.#report(error);
      // A leader survives one failed renewal, but steps down well before the others see its Lease as expired.
      return performance.now() - this.#renewedAt < (this.#options.seconds * 1000) / 2;
    }
  }

  async #claim(): Promise<boolean> {
    const { lease: name, identity, seconds } = this.#options;
    const lease = await this.#kube.get(LEASES, name);
    // The API wants microseconds.
    const now = new Date().toISOString().replace('Z', '000Z');
    const mine = { holderIdentity: identity, leaseDurationSeconds: seconds, renewTime: now };
    if (!lease) {
      await this.#kube.create(LEASES, { metadata: name, spec: { ...mine, acquireTime: now, leaseTransitions: 0 } });
      return true;
    }
    const { holderIdentity, leaseTransitions = 0 } = lease.spec ?? {};
    if (holderIdentity && holderIdentity !== identity && !this.#hasExpired(lease)) return false;
    const takeover = holderIdentity === identity ? {} : { acquireTime: now, leaseTransitions: leaseTransitions + 1 };
    await this.#kube.replace(LEASES, { ...lease, spec: { ...lease.spec, ...mine, ...takeover } });
    return true;
  }

  #hasExpired({ metadata, spec }: Lease): boolean {
    if (this.#seen.version !== metadata.resourceVersion)
      this.#seen = { version: metadata.resourceVersion, at: performance.now() };
    return performance.now() - this.#seen.at > (spec?.leaseDurationSeconds ?? this.#options.seconds) * 1000;
  }

  async #release(): Promise<void> {
    const lease = await this.#kube.get(LEASES, this.#options.lease);
    if (lease?.spec?.holderIdentity !== this.#options.identity) return;
    await this.#kube.replace(LEASES, { ...lease, spec: { ...lease.spec, holderIdentity: undefined } });
  }

  #report(cause: unknown): void {
    const error = explain(cause);
    if (error !== this.#reported) this.#log.warn({ error }, 'could not read or write the Lease');
    this.#reported = error;
  }
}
