import type { Logger } from '../../../lib/process/log.ts';
import type { Layout } from '../layout.ts';
import type { Settings } from '../settings.ts';
import type { Network } from '../network.ts';

export interface SandboxContext {
  paths: Layout;
  settings: Settings;
  network: Network;
  log: Logger;
  /** Aborts when the sandbox stops. Nothing may be started after that. */
  signal: AbortSignal;
  progress: (message: string) => void;
}
