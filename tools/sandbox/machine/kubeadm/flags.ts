import type { Arg } from '../../../../lib/api/fields.ts';
import type { MachineRuntime } from '../runtime.ts';

/** A command line on which the user's flags replace the defaults, and the paths of both lead into the machine. */
export function commandLine(
  machine: MachineRuntime,
  defaults: Record<string, string | undefined>,
  extra: Arg[],
): string[] {
  const kept = Object.entries(defaults).flatMap(([name, value]) =>
    value === undefined || extra.some((arg) => arg.name === name) ? [] : [{ name, value }],
  );
  return [...kept, ...extra].map(({ name, value }) => `--${name}=${localize(machine, name, value)}`);
}

function localize(machine: MachineRuntime, name: string, value: string): string {
  // A machine binds its own address, whichever of a VM's interfaces the flag names.
  if (name === 'bind-address') return machine.address;
  if (/^listen-.*urls$/.test(name)) {
    const urls = value.split(',').map((url) => url.replace(/\/\/(\[.*\]|[^:/]*)/, `//${machine.address}`));
    return [...new Set(urls)].join(',');
  }
  return value.startsWith('/') && !name.endsWith('-prefix') ? machine.path(value) : value;
}
