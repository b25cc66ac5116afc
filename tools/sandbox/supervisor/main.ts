import { Server } from 'node:net';
import { explain } from '../../../lib/process/errors.ts';
import { createLogger } from '../../../lib/process/log.ts';
import { layout } from '../layout.ts';
import { splice } from '../managers/splice.ts';
import { hasPidFile, killOwnProcesses } from '../processes/pid-files.ts';
import { readEndpoints, readSettings, type Report } from '../settings.ts';
import { startSandbox } from './start.ts';

/** The process that `sandboxUp` leaves running. It is the parent of all the others. */

const PID_FILE_CHECK_MS = 2000;

const paths = layout(process.argv[2] ?? '');
const settings = readSettings(paths);
const log = createLogger('supervisor');
const stopping = new AbortController();
let ready = false;

function report(message: Report): void {
  if (process.connected) process.send?.(message, () => {});
}

/** Nothing needs a graceful stop, because a sandbox's state does not outlive it. */
function stop(why: string, exitCode = 0): void {
  if (stopping.signal.aborted) return;
  stopping.abort();
  log.info({ why }, 'stopping');
  void killOwnProcesses(paths, () => true).finally(() => process.exit(exitCode));
}

function fail(error: unknown): void {
  if (stopping.signal.aborted) return;
  log.error({ error: explain(error) }, 'failed');
  report({ kind: 'failed', message: explain(error) });
  stop('a failure', 1);
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop(signal));
process.on('uncaughtException', fail);
process.on('disconnect', () => {
  if (settings.tiedToParent || !ready) stop('the parent has gone');
});
// The sandbox has a network namespace of its own, and this socket leads from outside it to the dashboard.
process.on('message', (_, server) => {
  if (!(server instanceof Server)) return;
  const { hostname, port } = new URL(readEndpoints(paths).dashboardUrl);
  server.on('connection', (client) => splice(client, hostname, Number(port)));
});
if (!process.connected) stop('the parent has gone');
setInterval(() => {
  // Without the pid files, `down` could never stop this sandbox.
  if (!hasPidFile(paths, process.pid)) stop('the directory was removed');
}, PID_FILE_CHECK_MS);

const progress = (message: string): void => {
  log.info(message);
  report({ kind: 'progress', message });
};
startSandbox({ paths, settings, log, signal: stopping.signal, progress }).then(() => {
  ready = true;
  log.info('ready');
  report({ kind: 'ready' });
}, fail);
