// It is loaded into the workers and the watcher of `rest`, and does nothing until it is asked.
import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { writeHeapSnapshot } from 'node:v8';
import { answerParent } from './messages.ts';

const session = new Session();

answerParent({
  memory: () => process.memoryUsage(),
  writeHeapSnapshot,
  async startProfile() {
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
  },
  async writeProfile(file) {
    writeFileSync(file, JSON.stringify((await session.post('Profiler.stop')).profile));
    session.disconnect();
  },
});
