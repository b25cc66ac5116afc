// Usage: eval "$(scripts/node.sh test/support/serve-storage.ts SANDBOX_DIR)". Starts the tests' S3 server for the
// tutorial, and prints its address and credentials as shell variables. The server stops when that sandbox does.
import { fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { sandboxEnv, sandboxProcesses } from '../../tools/sandbox/sandbox.ts';
import { minio, startObjectStorage } from './programs/object-storage.ts';

const dir = process.argv[2];

if (process.send) {
  const { endpoint, accessKeyId, secretAccessKey, stop } = await startObjectStorage();
  try {
    process.send(`STORAGE_URL=${endpoint} STORAGE_KEY_ID=${accessKeyId} STORAGE_SECRET=${secretAccessKey}`);
    while (sandboxProcesses(dir).length > 0) await sleep(500);
  } finally {
    await stop();
  }
} else {
  // Both happen here because the detached process has no terminal for an error or for the install's progress.
  sandboxEnv(dir);
  await minio();
  fork(import.meta.filename, [dir], { detached: true, stdio: 'ignore' })
    .once('message', (variables) => process.stdout.write(`${variables as string}\n`, () => process.exit()))
    .once('exit', () => {
      throw new Error('MinIO did not start.');
    });
}
