import { unitPath } from '../../../../lib/bootstrap/model.ts';
import type { MachineRuntime } from '../runtime.ts';
import type { MachineProcess } from '../process.ts';
import type { Program } from './shim-server.ts';

interface Service {
  process: MachineProcess;
  wanted: boolean;
}

/**
 * Runs the services and timers that the bootstrap data brought. Those of a real image, such as containerd, count as
 * running.
 */
export function systemctl(machine: MachineRuntime, env: Record<string, string>): Program {
  const services = new Map<string, Service>();
  const timers = new Map<string, AbortController>();
  const isActive = (name: string): boolean => timers.has(name) || (services.get(name)?.process.running ?? false);
  const start = (name: string): void => {
    if (isActive(name)) return;
    if (name.endsWith('.timer')) {
      const timer = new AbortController();
      const service = name.replace(/\.timer$/, '.service');
      timers.set(name, timer);
      // This rejects only when the machine stops.
      runTimer(machine, name, timer.signal, () => {
        start(service);
        return services.get(service)?.process.ended;
      }).catch(() => {});
    } else {
      const service = startService(machine, name, env);
      if (service) services.set(name, service);
    }
  };
  const stop = async (name: string): Promise<void> => {
    timers.get(name)?.abort();
    timers.delete(name);
    const service = services.get(name);
    if (!service) return;
    service.wanted = false;
    await service.process.stop();
  };
  return async (args) => {
    const [verb = '', ...units] = args.filter((arg) => !arg.startsWith('-'));
    const now = args.includes('--now');
    for (const name of units.map((unit) => (/\.(service|timer)$/.test(unit) ? unit : `${unit}.service`))) {
      if (!machine.has(unitPath(name))) continue;
      if (verb === 'stop' || verb === 'restart' || (verb === 'disable' && now)) await stop(name);
      if (verb === 'is-active' && !isActive(name)) throw new Error(`${name} is inactive`);
      if (verb === 'start' || verb === 'restart' || (verb === 'enable' && now)) start(name);
    }
  };
}

function settingsOf(machine: MachineRuntime, unit: string): (key: string) => string | undefined {
  const lines = machine.read(unitPath(unit)).split('\n');
  return (key) => lines.findLast((line) => line.startsWith(`${key}=`))?.slice(key.length + 1);
}

/** It knows `OnActiveSec` and `OnUnitInactiveSec`, in plain seconds. A timer with neither never fires. */
async function runTimer(
  machine: MachineRuntime,
  name: string,
  stopped: AbortSignal,
  run: () => Promise<unknown> | undefined,
): Promise<void> {
  const setting = settingsOf(machine, name);
  for (let seconds = Number(setting('OnActiveSec')); seconds >= 0; seconds = Number(setting('OnUnitInactiveSec'))) {
    await machine.sleep(1000 * seconds);
    if (stopped.aborted) return;
    await run();
  }
}

function startService(machine: MachineRuntime, name: string, env: Record<string, string>): Service | undefined {
  const setting = settingsOf(machine, name);
  const condition = setting('ConditionPathExists');
  if (condition !== undefined && machine.has(condition.replace(/^!/, '')) === condition.startsWith('!'))
    return undefined;
  const [command, ...args] = (setting('ExecStart')?.match(/"[^"]*"|'[^']*'|\S+/g) ?? [])
    .map((word) => word.replace(/^(["'])(.*)\1$/, '$2'))
    .map((word) => (word.startsWith('/') && machine.has(word) ? machine.path(word) : word));
  if (command === undefined) throw new Error(`${name} has no ExecStart`);

  const start = (): MachineProcess => machine.start({ role: name.replace(/\.service$/, ''), command, args, env });
  const service = { process: start(), wanted: true };
  if (['on-failure', 'always'].includes(setting('Restart') ?? '')) {
    const pauseMs = 1000 * (parseFloat(setting('RestartSec') ?? '') || 1);
    // This rejects only when the machine stops.
    restartOnFailure(machine, service, start, pauseMs).catch(() => {});
  }
  return service;
}

/** Unlike systemd, this leaves a killed process dead: a signal is how a person breaks a sandbox machine. */
async function restartOnFailure(
  machine: MachineRuntime,
  service: Service,
  start: () => MachineProcess,
  ms: number,
): Promise<void> {
  for (;;) {
    const exitStatus = await service.process.ended;
    if (exitStatus === 0 || typeof exitStatus === 'string') return;
    await machine.sleep(ms);
    if (!service.wanted) return;
    service.process = start();
  }
}
