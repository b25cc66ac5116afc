import { randomInt } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Clients } from '../../functions/clients.ts';
import type { Findings } from '../../functions/reconcile/failures.ts';
import type { Marks } from '../../lib/queue/change-marks.ts';
import { HealthCheck } from './health-check.ts';
import type { Result } from './loop.ts';

// The number varies, so that a fleet's reconciles don't all fall in the same round of probes.
const FEWEST_CHECKS = 5;
const MOST_CHECKS = 9;
// This matters only if probes are minutes apart.
const LONGEST_GAP_MS = 10 * 60_000;
// Only a reconcile sees that a renewal is due, and a certificate may last as little as a minute.
const FEWEST_RECONCILES_BEFORE_EXPIRY = 20;
// The reconcile that follows has its own timeouts, so a silent member must not use up a whole one here too.
const CHECK_TIMEOUT_MS = 1000;

interface Quiet {
  check: HealthCheck;
  marks: Marks;
  findings: Findings;
  checksLeft: number;
  reconciledAt: number;
  afterMs?: number;
}

/**
 * The clusters whose last reconcile found nothing to do. While none of their objects changes, most of their probes are only
 * a health check. A check writes nothing: if any answer is different, the cluster is reconciled.
 */
export class QuietClusters {
  readonly #clusters = new Map<string, Quiet>();

  /** Gives the last reconcile's result if it still holds. Otherwise it runs `reconcile`. */
  async run(
    { key, routine, marks }: { key: string; routine: boolean; marks: Marks },
    clients: Clients,
    reconcile: (clients: Clients) => Promise<Result>,
  ): Promise<Result> {
    const quiet = this.#clusters.get(key);
    const held = routine && quiet && (await resultIfUnchanged(quiet, marks, clients));
    if (held) return held;

    this.#clusters.delete(key);
    const [check, reconciledAt] = [new HealthCheck(), clients.now()];
    const result = await reconcile(check.recording(clients));
    // While no watcher runs, an object can change without a new mark.
    if (result.kind === 'waiting' && result.findings && check.isEnough && marks.term !== undefined) {
      const { findings, afterMs } = result;
      const checksLeft = randomInt(FEWEST_CHECKS, MOST_CHECKS + 1);
      this.#clusters.set(key, { check, marks, findings, checksLeft, reconciledAt, afterMs });
    }
    return result;
  }

  forget(key: string): void {
    this.#clusters.delete(key);
  }
}

async function resultIfUnchanged(quiet: Quiet, marks: Marks, clients: Clients): Promise<Result | undefined> {
  const { check, findings, afterMs } = quiet;
  const elapsedMs = clients.now() - quiet.reconciledAt;
  const renewalGapMs = ((findings.nextExpiry ?? Infinity) - quiet.reconciledAt) / FEWEST_RECONCILES_BEFORE_EXPIRY;
  const isDue = quiet.checksLeft-- === 0 || elapsedMs >= Math.min(afterMs ?? Infinity, renewalGapMs, LONGEST_GAP_MS);
  if (isDue || !isDeepStrictEqual(marks, quiet.marks)) return undefined;
  const { promise: passing, resolve } = Promise.withResolvers<boolean>();
  const timeout = setTimeout(resolve, CHECK_TIMEOUT_MS, false);
  void check.passes(clients).then(resolve);
  const hasPassed = await passing;
  clearTimeout(timeout);
  return hasPassed ? { kind: 'waiting', afterMs: afterMs && afterMs - elapsedMs, findings } : undefined;
}
