import type { MachineConfig } from './model.ts';

export interface Timer {
  /** The name of both units, without a suffix. */
  name: string;
  description: string;
  /** The service's `ExecStart`. */
  command: string;
  /** The pause between the end of one run and the start of the next. */
  seconds: number;
}

const FIRST_RUN_SECONDS = 30;

/** A service that runs a command once, and the timer that repeats it. Start them with `systemctl enable --now NAME.timer`. */
export function timerUnits({ name, description, command, seconds }: Timer): NonNullable<MachineConfig['units']> {
  const service = ['[Service]', 'Type=oneshot', `ExecStart=${command}`];
  // These count on the monotonic clock, so a wall clock that is wrong or jumps delays no run.
  const timer = [
    '[Timer]',
    `OnActiveSec=${Math.min(seconds, FIRST_RUN_SECONDS)}`,
    `OnUnitInactiveSec=${seconds}`,
    'AccuracySec=1',
    '[Install]',
    'WantedBy=timers.target',
  ];
  // By default systemd fails a service that starts five times in ten seconds.
  const unit = ['[Unit]', `Description=${description}`, 'StartLimitIntervalSec=0'];
  return [
    { name: `${name}.service`, content: [...unit, ...service, ''].join('\n') },
    { name: `${name}.timer`, content: [...timer, ''].join('\n') },
  ];
}

/** How often a machine looks for a renewal of a certificate with this lifetime. */
export function renewalCheckSeconds(lifetimeSeconds: number): number {
  return Math.min(Math.ceil(lifetimeSeconds / 24), 300);
}
