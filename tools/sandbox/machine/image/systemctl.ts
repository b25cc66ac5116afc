import type { MachineRuntime } from '../runtime.ts';
import type { MachineProcess } from '../process.ts';
import type { Program } from './shim-server.ts';

interface Service {
  process: MachineProcess;
  wanted: boolean;
}

/** Runs the services that the bootstrap data brought. Those of a real image, such as containerd, count as running. */
export function systemctl(machine: MachineRuntime, env: Record<string, string>): Program {
  const services = new Map<string, Service>();
  const stop = async (name: string): Promise<void> => {
    const service = services.get(name);
    if (!service) return;
    service.wanted = false;
    await service.process.stop();
  };
  return async (args) => {
    const [verb = '', ...units] = args.filter((arg) => !arg.startsWith('-'));
    const now = args.includes('--now');
    for (const name of units.map((unit) => unit.replace(/\.service$/, ''))) {
      if (!machine.has(unitFile(name))) continue;
      if (verb === 'stop' || verb === 'restart' || (verb === 'disable' && now)) await stop(name);
      const running = services.get(name)?.process.running ?? false;
      if (verb === 'is-active' && !running) throw new Error(`${name} is inactive`);
      if (!running && (verb === 'start' || verb === 'restart' || (verb === 'enable' && now))) {
        const service = startService(machine, name, env);
        if (service) services.set(name, service);
      }
    }
  };
}

function unitFile(name: string): string {
  return `/etc/systemd/system/${name}.service`;
}

function startService(machine: MachineRuntime, name: string, env: Record<string, string>): Service | undefined {
  const lines = machine.read(unitFile(name)).split('\n');
  const setting = (key: string): string | undefined =>
    lines.findLast((line) => line.startsWith(`${key}=`))?.slice(key.length + 1);

  const condition = setting('ConditionPathExists');
  if (condition !== undefined && machine.has(condition.replace(/^!/, '')) === condition.startsWith('!'))
    return undefined;
  const [command, ...args] = (setting('ExecStart')?.match(/"[^"]*"|'[^']*'|\S+/g) ?? [])
    .map((word) => word.replace(/^(["'])(.*)\1$/, '$2'))
    .map((word) => (word.startsWith('/') && machine.has(word) ? machine.path(word) : word));
  if (command === undefined) throw new Error(`${name}.service has no ExecStart`);

  const start = (): MachineProcess => machine.start({ role: name, command, args, env });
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
