import { delimiter } from 'node:path';
import type { Command } from 'commander';

/** Directories of programs that are already installed. Nothing is installed for a kind that is given. */
export interface ProgramOptions {
  etcd?: string[];
  kubernetes?: string[];
  kubectl?: string;
  redis?: string;
}

export type Kind = keyof ProgramOptions;

const VARIABLES: Record<Kind, string> = {
  etcd: 'QUORATE_ETCD_DIRS',
  kubernetes: 'QUORATE_KUBERNETES_DIRS',
  kubectl: 'QUORATE_KUBECTL_DIR',
  redis: 'QUORATE_REDIS_DIR',
};

export function addProgramOptions(command: Command): Command {
  const collect = (directory: string, earlier: string[] = []): string[] => [...earlier, directory];
  return command
    .option('--etcd <dir>', `use the etcd and etcdctl in dir; repeatable (env: ${VARIABLES.etcd})`, collect)
    .option(
      '--kubernetes <dir>',
      `use the kube-apiserver and kube-controller-manager in dir; repeatable (env: ${VARIABLES.kubernetes})`,
      collect,
    )
    .option('--kubectl <dir>', `use the kubectl in dir (env: ${VARIABLES.kubectl})`)
    .option('--redis <dir>', `use the redis-server and redis-cli in dir (env: ${VARIABLES.redis})`);
}

/** A directory that the user gave, and the option or variable in which they gave it. */
export interface GivenDirectory {
  directory: string;
  source: string;
}

/** A flag overrides its environment variable. The variable holds a list, separated as in PATH. */
export function givenDirectories(kind: Kind, options: ProgramOptions): GivenDirectory[] {
  const given = [options[kind] ?? []].flat();
  if (given.length > 0) return given.map((directory) => ({ directory, source: `--${kind}` }));
  const listed = (process.env[VARIABLES[kind]] ?? '').split(delimiter).filter(Boolean);
  return listed.map((directory) => ({ directory, source: VARIABLES[kind] }));
}

export function howToGive(kind: Kind): string {
  return `--${kind} DIR (or ${VARIABLES[kind]})`;
}
