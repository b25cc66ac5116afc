/** Both `1.34.3` and `v1.34.3` are accepted everywhere. These give each program's own spelling. */

export const etcdVersion = (version: string): string => version.replace(/^v/, '');
export const kubernetesVersion = (version: string): string => `v${etcdVersion(version)}`;
