import { parseDocument } from 'yaml';
import type { MachineAddress } from '../../../lib/api/cluster-api.ts';
import type { Behavior } from '../crds/provider.ts';
import type { MachineOptions } from '../machine/types.ts';
import { publicAddressFor } from '../network.ts';

/** What a LocalMachine's `spec.behaviors` change about its user data, its machine and its addresses. */

const MAX_USER_DATA_BYTES = 16_384;
const ONLY_FOR_PROCESSES: Behavior[] = ['SeparateShells', 'PublicAddress', 'ExternalCloudProvider'];

export function userDataFor(behaviors: Behavior[], bootstrapData: string): string {
  const data = behaviors.includes('RewriteYAML') ? rewriteYaml(bootstrapData) : bootstrapData;
  const size = Buffer.byteLength(data);
  if (behaviors.includes('LimitUserData') && size > MAX_USER_DATA_BYTES) {
    throw new Error(`the bootstrap data has ${size} bytes, and the limit is ${MAX_USER_DATA_BYTES}`);
  }
  return data;
}

/** Comments and the style of each string stay, but an escape that YAML doesn't need is lost. */
function rewriteYaml(text: string): string {
  const document = parseDocument(text, { version: '1.1' });
  const [error] = document.errors;
  // The parser's own message quotes the text, which holds keys.
  if (error)
    throw new Error(`before templating, line ${error.linePos?.[0].line ?? 1} of the bootstrap data is not YAML`);
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, indentSeq: false });
}

export function machineOptionsFor(behaviors: Behavior[], address: string, isReal: boolean): Partial<MachineOptions> {
  const unsupported = isReal && behaviors.find((behavior) => ONLY_FOR_PROCESSES.includes(behavior));
  if (unsupported) throw new Error(`real machines don't have the behavior ${unsupported}`);
  return {
    publicAddress: behaviors.includes('PublicAddress') ? publicAddressFor(address) : undefined,
    separateShells: behaviors.includes('SeparateShells'),
    externalCloudProvider: behaviors.includes('ExternalCloudProvider'),
  };
}

export function reportedAddresses(behaviors: Behavior[], address: string): MachineAddress[] {
  const own: MachineAddress = { type: behaviors.includes('ExternalIPOnly') ? 'ExternalIP' : 'InternalIP', address };
  return behaviors.includes('PublicAddress')
    ? [own, { type: 'ExternalIP', address: publicAddressFor(address) }]
    : [own];
}
