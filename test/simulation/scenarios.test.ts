import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';

const directory = join(import.meta.dirname, 'scenarios');

/** A file holds several scenarios, each under a line that begins with `== `. */
const scenarios = globSync('*.txt', { cwd: directory })
  .sort()
  .flatMap((file) =>
    readFileSync(join(directory, file), 'utf8')
      .split(/^== /m)
      .slice(1)
      .map((text) => [`${file}: ${text.slice(0, text.indexOf('\n'))}`, text.slice(text.indexOf('\n'))]),
  );

test.each(scenarios)('%s', async (_, script) => {
  const simulation = await playScript(script);
  expect(simulation.violation, transcriptOf(simulation)).toBeUndefined();
});
