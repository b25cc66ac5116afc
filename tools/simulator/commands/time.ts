import { tick } from '../engine/clock.ts';
import { command, commandWithList, Count } from './command.ts';

/** The commands that let Quorate and the model run. */
export const TIME = {
  /** Runs up to so many reconciles. */
  run: command([Count], async (simulation, reconciles) => {
    for (let left = reconciles; left > 0 && !simulation.violation; left--) {
      if ((await tick(simulation)) && simulation.backoffMs > 100_000) return;
    }
  }),
  wait: command([Count], async (simulation, seconds) => {
    const end = simulation.state.now + 1000 * seconds;
    while (simulation.state.now < end && !simulation.violation) await tick(simulation, end);
  }),
  /** Runs until Quorate has run this step, or a line by anyone else has this text. */
  until: commandWithList([], async (simulation, words) => {
    const text = words.join(' ');
    simulation.breakpoint = { text, hit: false };
    for (let ticks = 0; !simulation.violation && !simulation.breakpoint.hit; ticks++) {
      if (ticks > 1000 || simulation.backoffMs > 1e8) throw new Error(`"${text}" never happened`);
      await tick(simulation);
    }
    simulation.breakpoint = undefined;
  }),
};
