import { on } from 'node:events';
import { monitorEventLoopDelay } from 'node:perf_hooks';

/** Calls from a benchmark to the processes that it has started. */

let lastId = 0;

/** This process then ends with its parent. Besides `own`, it tells the longest stall of its event loop since the last call. */
export function answerParent(own) {
  const delays = monitorEventLoopDelay({ resolution: 100 });
  delays.enable();
  const longestStallMs = () => {
    const ms = delays.max / 1e6;
    delays.reset();
    return ms;
  };
  const functions = { ...own, longestStallMs };
  process.on('disconnect', () => process.exit());
  const answer = async ({ id, name, args }) => process.send({ id, result: await functions[name](...args) });
  process.on('message', (call) => void answer(call));
}

export async function ask(child, name, ...args) {
  const id = ++lastId;
  const messages = on(child, 'message', { close: ['disconnect'] });
  child.send({ id, name, args });
  for await (const [message] of messages) if (message.id === id) return message.result;
  throw new Error(`${child.spawnargs.join(' ')} has ended. See the sandbox's logs.`);
}
