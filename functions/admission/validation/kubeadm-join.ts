import type { KubeadmConfigSpec } from '../../../lib/api/kubeadm-config.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** These catch the tokens and the discovery settings that Cluster API or kubeadm would refuse. No error shows a token. */

const TOKEN = /^[a-z0-9]{6}\.[a-z0-9]{16}$/;
const DISCOVERY = 'joinConfiguration.discovery';

export function joinErrors({ initConfiguration, joinConfiguration }: KubeadmConfigSpec = {}): ValidationError[] {
  const { bootstrapToken, file, tlsBootstrapToken } = joinConfiguration?.discovery ?? {};
  const tokens: [string, string | undefined][] = [
    ...(initConfiguration?.bootstrapTokens ?? []).map(({ token }, index): [string, string] => [
      `initConfiguration.bootstrapTokens[${index}].token`,
      token,
    ]),
    [`${DISCOVERY}.bootstrapToken.token`, bootstrapToken?.token],
    [`${DISCOVERY}.tlsBootstrapToken`, tlsBootstrapToken],
  ];
  const errors = tokens
    // cloud-init fills in a template on the machine, but Cluster API reads `bootstrapTokens` before that.
    .filter(([field, token]) => token && !TOKEN.test(token) && !(field.startsWith(DISCOVERY) && token.includes('{{')))
    .map(([field]) => error(field, 'is not a bootstrap token. Make one with `kubeadm token generate`.'));
  if (file && Object.keys(bootstrapToken ?? {}).length > 0)
    errors.push(error(DISCOVERY, 'has both bootstrapToken and file. Remove one.'));
  const user = file?.kubeConfig?.user;
  if (user && (user.authProvider === undefined) === (user.exec === undefined))
    errors.push(error(`${DISCOVERY}.file.kubeConfig.user`, 'needs either authProvider or exec.'));
  return errors;
}

function error(field: string, advice: string): ValidationError {
  return { field: `spec.kubeadmConfigSpec.${field}`, value: undefined, advice };
}
