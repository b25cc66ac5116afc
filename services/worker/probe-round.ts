import type { ProbeCounts } from '../../lib/queue/live-workers.ts';
import { CPU_SLOTS, SLOT_IDLE_MS } from './cpu-slots.ts';

// Turns that were missed longer ago than this are not made up for.
const CATCH_UP_MS = 200;
// Probes start in small batches, so that they can share their requests to Redis.
const STARTS_PER_INTERVAL = 100;
const LONGEST_START_GAP_MS = 100;
const LONGEST_OVERDUE_GAP_MS = 500;
// These are in probe intervals.
const OVERDUE = 1.1;
const LATE = 1.5;

export interface RoundOptions {
  probeMs: number;
  /** This bounds the probes that are only waiting, and so the memory and the sockets that they hold. */
  mostRunning: number;
  /** The interval that the rate limit allows, or 0. */
  shortestIntervalMs(): number;
  /** It must not throw. */
  probe(key: string): Promise<void>;
}

/**
 * Gives clusters their turns, at even gaps, and always to the one that has waited longest. A turn that can't start
 * waits, so under overload the whole round takes longer and nothing piles up. It has no timer of its own.
 */
export class ProbeRound {
  readonly #options: RoundOptions;
  /** When each cluster last had its turn, oldest first. */
  #turns = new Map<string, number>();
  /** The process's total idle time when each running probe began. */
  readonly #running = new Map<string, number>();
  #lastTurnAt = 0;

  constructor(options: RoundOptions) {
    this.#options = options;
  }

  keys(): Iterable<string> {
    return this.#turns.keys();
  }

  has(key: string): boolean {
    return this.#turns.has(key);
  }

  /** Adds clusters, each with the time of its last probe. */
  add(clusters: [key: string, at: number][], now: number): void {
    if (this.#turns.size === 0) this.#lastTurnAt = now;
    for (const [key, at] of clusters) this.#turns.set(key, at);
    if (clusters.some(([, at]) => at < now)) this.#turns = new Map([...this.#turns].sort(([, a], [, b]) => a - b));
  }

  delete(key: string): boolean {
    return this.#turns.delete(key);
  }

  /** Starts the probes that are due, and gives the time until it should be called again. `idleMs` only ever grows. */
  advance(now: number, idleMs: number): number {
    const { probeMs, mostRunning } = this.#options;
    const startGapMs = Math.min(probeMs / STARTS_PER_INTERVAL, LONGEST_START_GAP_MS);
    for (;;) {
      const [oldest] = this.#turns;
      if (!oldest) return Infinity;
      const [key, at] = oldest;
      const dueAt = this.#lastTurnAt + this.#gapMs(now - at > OVERDUE * probeMs);
      const startAt = Math.ceil(dueAt / startGapMs) * startGapMs;
      if (startAt > now) return startAt - now;
      const busy = this.#running.values().filter((since) => idleMs - since < SLOT_IDLE_MS);
      if (this.#running.size >= mostRunning || busy.toArray().length >= CPU_SLOTS) return SLOT_IDLE_MS;
      this.#lastTurnAt = Math.max(dueAt, now - CATCH_UP_MS);
      this.#turns.delete(key);
      this.#turns.set(key, now);
      if (this.#running.has(key)) continue;
      this.#running.set(key, idleMs);
      void this.#options.probe(key).finally(() => this.#running.delete(key));
    }
  }

  counts(now: number, isPaused: boolean): ProbeCounts {
    const { probeMs } = this.#options;
    const lateMs = isPaused ? Infinity : LATE * Math.max(probeMs, this.#options.shortestIntervalMs());
    const counts = { delayed: 0, waiting: 0, late: 0, active: this.#running.size };
    for (const [key, at] of this.#turns) {
      if (!this.#running.has(key)) counts[now - at > lateMs ? 'late' : now - at > probeMs ? 'waiting' : 'delayed']++;
    }
    return counts;
  }

  /** Overdue clusters, such as those of a lost worker, go at twice the pace or more. */
  #gapMs(isOverdue: boolean): number {
    const evenMs = this.#options.probeMs / this.#turns.size;
    const wantedMs = isOverdue ? Math.min(evenMs / 2, LONGEST_OVERDUE_GAP_MS) : evenMs;
    return Math.max(wantedMs, this.#options.shortestIntervalMs() / this.#turns.size);
  }
}
