import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { UserError } from '../../../lib/process/errors.ts';
import { addProgramOptions, type ProgramOptions } from '../../../tools/sandbox/programs/options.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { sandboxDown, sandboxProcesses, sandboxUp } from '../../../tools/sandbox/sandbox.ts';
import { wholeNumber } from '../commands/arguments.ts';

interface HostOptions extends ProgramOptions {
  dir: string;
  webhookPort: number;
}

const CHECK_MS = 2000;

export function addHostCommand(sandbox: Command): void {
  const command = sandbox
    .command('host')
    .description("run a sandbox in the foreground, for Redis and Quorate's services that you run yourself")
    .requiredOption('--dir <dir>', "the sandbox's directory")
    .option('--webhook-port <port>', 'where on 127.0.0.1 your webhook listens', wholeNumber(1, 65_535), 9443);
  addProgramOptions(command).action(host);
}

async function host({ dir, webhookPort, ...given }: HostOptions): Promise<void> {
  const programs = await ensurePrograms(given);
  const interrupted = new AbortController();
  const { signal } = interrupted;
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => interrupted.abort());
  const onProgress = (message: string): void => console.error(message);
  const mode = { withOperator: false, outsideWebhookPort: webhookPort, tiedToParent: true };
  await sandboxUp({ dir, programs, ...mode, onProgress, signal });
  console.log(`The sandbox is ready. The services' kubeconfigs and the webhook's certificate are in ${dir}/pki.`);
  const isRunning = (): boolean => sandboxProcesses(dir).some(({ role }) => role === 'supervisor');
  while (!signal.aborted && isRunning()) await sleep(CHECK_MS, undefined, { signal }).catch(() => {});
  await sandboxDown(dir);
  if (!signal.aborted) throw new UserError(`The sandbox's supervisor ended. Its logs are in ${dir}/logs.`);
}
