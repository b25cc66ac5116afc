import { explain } from '../../../lib/process/errors.ts';
import { runDemo, type DemoOptions } from './demo.ts';

/** The demo's client is a process of its own, so that it can run in the sandbox's network namespace. */

const options = JSON.parse(process.argv[2] ?? '') as DemoOptions;
process.on('disconnect', () => process.exit());
const problems = await runDemo(options).catch((error: unknown) => [explain(error)]);
process.send?.(problems, () => process.exit());
