import { isRace } from '../run-step.ts';

const TRIES = 10;

/** For a read and a compare-and-swap that passes over the cluster may come between. */
export async function againAfterRace<T>(change: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await change();
    } catch (error) {
      if (!isRace(error) || tries === TRIES) throw error;
    }
  }
}
