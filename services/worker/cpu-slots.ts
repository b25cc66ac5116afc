import { setTimeout as sleep } from 'node:timers/promises';

/**
 * A cluster's first reconcile takes about 200 ms of CPU for certificates and handshakes. If dozens shared one core, they would
 * miss their deadlines, and healthy members would be reported as unreachable. So only this many compete for the CPU.
 */
export const CPU_SLOTS = 4;
/** Work gives up its slot once the process has had this much idle time, because it is then waiting for the network. */
export const SLOT_IDLE_MS = 20;
// A process that never idles must not leave its slots with clusters that hang.
const LONGEST_HOLD_MS = 1000;
const POLL_MS = 2;

interface Times {
  now: number;
  idleMs: number;
}

/** Starts jobs in the order in which they come, each when there is a slot for it. */
export class CpuSlots {
  readonly #times: () => Times;
  /** When each running job began. */
  readonly #running = new Set<Times>();
  #lastStart: Promise<unknown> = Promise.resolve();

  constructor(times = (): Times => ({ now: performance.now(), idleMs: performance.nodeTiming.idleTime })) {
    this.#times = times;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    const starting = this.#lastStart.then(() => this.#take());
    this.#lastStart = starting;
    const began = await starting;
    return work().finally(() => this.#running.delete(began));
  }

  async #take(): Promise<Times> {
    for (; ; await sleep(POLL_MS)) {
      const times = this.#times();
      const holdsSlot = ({ now, idleMs }: Times): boolean =>
        times.idleMs - idleMs < SLOT_IDLE_MS && times.now - now < LONGEST_HOLD_MS;
      if ([...this.#running].filter(holdsSlot).length >= CPU_SLOTS) continue;
      this.#running.add(times);
      return times;
    }
  }
}
