import { sumProbeCounts, type ProbeCounts } from '../../lib/queue/live-workers.ts';
import { ProbeRound, type RoundOptions } from './probe-round.ts';

const SLOW_PROBE_MS = 1000;
const LONGEST_SLEEP_MS = 250;

interface Options extends RoundOptions {
  isPaused(): boolean;
}

/** Probes a worker's clusters. Those whose last probe was slow have a round of their own, and can't hold up the rest. */
export class Prober {
  readonly #options: Options;
  readonly #quick: ProbeRound;
  readonly #slow: ProbeRound;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(options: Options) {
    this.#options = options;
    const round = { ...options, probe: (key: string) => this.#probe(key) };
    this.#quick = new ProbeRound(round);
    this.#slow = new ProbeRound(round);
    this.#wakeAfter(0);
  }

  keys(): string[] {
    return [...this.#quick.keys(), ...this.#slow.keys()];
  }

  has(key: string): boolean {
    return this.#quick.has(key) || this.#slow.has(key);
  }

  /** Adds clusters, each with the time since it was last observed. */
  add(clusters: [key: string, ageMs: number][]): void {
    const now = performance.now();
    const added = clusters.filter(([key]) => !this.has(key));
    this.#quick.add(
      added.map(([key, ageMs]) => [key, now - ageMs]),
      now,
    );
  }

  delete(key: string): void {
    this.#quick.delete(key);
    this.#slow.delete(key);
  }

  counts(): ProbeCounts {
    const [now, isPaused] = [performance.now(), this.#options.isPaused()];
    return sumProbeCounts([this.#quick.counts(now, isPaused), this.#slow.counts(now, isPaused)]);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #wakeAfter(ms: number): void {
    clearTimeout(this.#timer);
    if (!this.#isStopped) this.#timer = setTimeout(() => this.#advance(), Math.ceil(Math.min(ms, LONGEST_SLEEP_MS)));
  }

  #advance(): void {
    if (this.#options.isPaused()) return this.#wakeAfter(Infinity);
    const [now, { idleTime }] = [performance.now(), performance.nodeTiming];
    this.#wakeAfter(Math.min(this.#quick.advance(now, idleTime), this.#slow.advance(now, idleTime)));
  }

  async #probe(key: string): Promise<void> {
    const started = performance.now();
    await this.#options.probe(key);
    const now = performance.now();
    const [from, to] = now - started > SLOW_PROBE_MS ? [this.#quick, this.#slow] : [this.#slow, this.#quick];
    if (from.delete(key)) to.add([[key, started]], now);
    // Another probe may be waiting for this one's slot.
    this.#wakeAfter(0);
  }
}
