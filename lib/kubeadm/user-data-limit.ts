import type { BootstrapData } from '../bootstrap/model.ts';
import { addedCommandsIn, withAddedCommands } from './added-commands.ts';
import { renderKubeadmBootstrapData, type KubeadmMachineInput } from './bootstrap-data.ts';
import { isRenewalCommand } from './renew-etcd-client.ts';

const fitsEc2 = ({ value }: BootstrapData): boolean => Buffer.byteLength(value) <= 16 * 1024;

/**
 * For a machine without which a cluster can't start again. If only the timer for its client certificate makes its data too
 * large for EC2, that is left out, and the machine is one day replaced instead.
 */
export function renderWithinUserDataLimit(input: KubeadmMachineInput): BootstrapData {
  const whole = renderKubeadmBootstrapData(input);
  if (fitsEc2(whole)) return whole;
  const needed = addedCommandsIn(input.spec).filter((command) => !isRenewalCommand(command));
  const shorter = renderKubeadmBootstrapData({ ...input, spec: withAddedCommands(input.spec, needed) });
  return fitsEc2(shorter) ? shorter : whole;
}
