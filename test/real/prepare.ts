// Usage: prepare.ts [vitest arguments]. Fetches and builds what the chosen tests need, while there is still an uplink.
import { runTool } from '../../scripts/deploy/tools.ts';
import { buildImages, missingTools } from '../support/sandbox/operator-image.ts';

const args = process.argv.slice(2);
const firstOption = args.findIndex((arg) => arg.startsWith('-'));
// Vitest takes the other words as parts of file names.
const filters = firstOption === -1 ? args : args.slice(0, firstOption);
const isChosen = (name) => filters.length === 0 || filters.some((part) => `test/real/${name}.test.ts`.includes(part));

// Without its tools that test fails and names them, and the others still run.
if (isChosen('image') && missingTools().length === 0) {
  await runTool('helm', ['version']);
  await buildImages();
}
