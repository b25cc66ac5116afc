import { spawnSync } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from './setup-error.js';

const WAIT_MINUTES = 30;

/**
 * Does `work` while no other process holds the lock on `path`, an existing file or directory. The kernel
 * releases the lock when its holders die, so an interrupted set-up never leaves a stale one.
 *
 * @type {(path: string, work: (lock: number) => Promise<void>) => Promise<void>}
 */
export async function withLock(path, work) {
  const lock = openSync(path, 'r');
  try {
    if (!tryLock(lock)) await waitFor(lock, path);
    await work(lock);
  } finally {
    closeSync(lock);
  }
}

/** @type {(lock: number, path: string) => Promise<void>} */
async function waitFor(lock, path) {
  process.stderr.write(`Waiting for another set-up in ${path}\n`);
  const deadline = Date.now() + WAIT_MINUTES * 60_000;
  while (!tryLock(lock)) {
    if (Date.now() > deadline) throw new SetupError(`Another set-up has held ${path} for ${WAIT_MINUTES} minutes.`);
    await sleep(250);
  }
}

/**
 * Node has no flock(2). The lock belongs to the open file, so it outlives the program that takes it for us.
 *
 * @type {(lock: number) => boolean}
 */
function tryLock(lock) {
  const { error, status, stderr } = spawnSync('flock', ['-n', '3'], {
    stdio: ['ignore', 'ignore', 'pipe', lock],
    encoding: 'utf8',
    timeout: 60_000,
  });
  if (error) throw new SetupError(`Set-up needs flock, from util-linux: ${error.message}`);
  if (status !== 0 && stderr) throw new SetupError(`Set-up could not take its lock: ${stderr.trim()}`);
  return status === 0;
}
